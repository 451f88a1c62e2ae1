// Keeps the tasks that run in step with the plans that are wanted. Every task of the engine starts, restarts
// and stops here. changes.hpp decides what to do, and Lanes decides where a task runs.
#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "engine/schedule/changes.hpp"
#include "engine/schedule/lanes.hpp"

namespace hwtap::engine {

// What the reconciler knows of one task.
struct TaskRecord {
  std::shared_ptr<Task> task;
  std::string fingerprint;  // of the plan whose probe it was last given
  FirstRead first_read;     // not valid if no thread could ever be started for it
  bool warns = false;       // as that plan said
};

// Any thread may call it. It reads no device and destroys no probe, so a source that hangs holds up no other.
class Reconciler {
 public:
  Reconciler(const Settings& settings, Publisher& publisher, Lanes& lanes)
      : settings_(settings), publisher_(publisher), lanes_(lanes) {}

  // Reserves the pinned thread for the plans that may run there. `section` is their source's.
  void reserve_for(std::span<const Plan> plans, const Sampling& section);

  // Makes `plans` all that the source wants, and takes the probes of those that start now. Returns a message
  // for each that could get no thread, which a later round tries again.
  std::vector<std::string> reconcile(const std::string& source, std::span<Plan> plans,
                                     const Sampling& section);

  // The source's tasks in the order of their names, with those that have ended.
  std::vector<TaskRecord> tasks_of(const std::string& source);

 private:
  struct SourceTasks {
    std::map<std::string, TaskRecord> records;  // by name
    std::uint32_t segment_generation = 0;       // at the last round
  };

  std::vector<TaskChange> compare(std::span<const Plan> plans, SourceTasks& tasks) const;
  void launch(TaskRecord& record, Plan& plan, std::vector<std::string>& failures);

  const Settings& settings_;
  Publisher& publisher_;
  Lanes& lanes_;
  std::mutex mutex_;
  std::map<std::string, SourceTasks> sources_;
};

}  // namespace hwtap::engine

// The sampling engine, put together: a discoverer for each source says what is wanted, the reconciler starts
// and stops tasks to match, the lanes run the tasks, and the publisher holds their segment.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "engine/hardware/describe.hpp"
#include "engine/schedule/discoverer.hpp"
#include "engine/schedule/request_desk.hpp"
#include "shm/hardware.hpp"

namespace hwtap::engine {

// An engine's threads never end, so it must never be destroyed. The process ends with retire() and _exit().
class Engine {
 public:
  // Creates the segment, still nameless, and starts the pinned thread. `sources` must last until start().
  Engine(std::span<const Source> sources, const Settings& settings, const Root& root, const CpuChoice& cpus,
         const shm::Hardware& hardware, const std::string& segment_path);
  ~Engine() = delete;

  // Starts the sources. Names the segment and returns, once every task has had its first read or nearly a
  // second has passed. If there is a `survey`, it is finished while the sources are discovered, and replaces
  // the constructor's description.
  void start(HardwareSurvey* survey = nullptr);

  // Of the sources that start() left for later, starts those that are named. No names means those of details.
  void start_deferred_sources(std::span<const std::string> names);

  RequestDesk& requests() noexcept { return requests_; }
  void renew_segment_if_needed() { publisher_.renew_segment_if_needed(); }
  bool has_heartbeat() noexcept { return publisher_.has_heartbeat(); }
  void retire() noexcept { publisher_.retire(); }
  Warnings& warnings() noexcept { return warnings_; }

 private:
  void start_discoverers(std::span<const Source> sources, StartUp* start_up);
  void start_self_probe();

  std::span<const Source> sources_;
  Settings settings_;
  Root root_;
  CpuChoice cpus_;
  Warnings warnings_;
  Publisher publisher_;
  Lanes lanes_;
  Reconciler reconciler_;
  RequestDesk requests_;
  std::optional<StartUp> start_up_;
  std::vector<Source> deferred_;
  std::atomic<bool> reports_tasks_{!settings_.defers_details};  // in engine.*, which is a detail too
};

}  // namespace hwtap::engine

// One source's rounds of discovery. Each round asks the source what it wants to read, hands that to the
// reconciler, and publishes the source's state.
#pragma once

#include <any>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "engine/probe/source.hpp"
#include "engine/schedule/countdown.hpp"
#include "engine/schedule/reconciler.hpp"
#include "engine/schedule/source_status.hpp"

namespace hwtap::engine {

// The two points that every source passes in its first round.
struct StartUp {
  // In a hurry, the engine waits only for as long as sources keep finishing.
  StartUp(std::size_t sources, bool hurries);

  // No task starts before this, so that the pinned thread's periods are known when lanes are chosen. The
  // engine arrives here too, once its segment is the one that readers will see.
  Countdown discovered;

  // The engine is ready after this, so that its first readers find every metric.
  Countdown sampled;
};

// What all discoverers share. Each part lasts as long as the process.
struct EngineParts {
  const Settings& settings;
  const Root& root;
  Publisher& publisher;
  Reconciler& reconciler;
  Warnings& warnings;
  StartUp* start_up;  // null for a source that starts after the engine is ready
};

class Discoverer {
 public:
  using TimePoint = Countdown::Clock::time_point;

  Discoverer(const Source& source, EngineParts engine);

  // Goes on with a round as far as it can without waiting, though it may hang in the source. Returns when to
  // call it again, or nothing if there are to be no more rounds.
  std::optional<WorkerPool::Turn> step();

 private:
  enum class Phase { discovering, awaiting_other_sources, awaiting_first_reads, awaiting_late_reads };

  void discover();
  void start_tasks();
  bool conclude();
  void enter(Phase phase, TimePoint deadline);
  bool awaits_reads() const;
  WorkerPool::Turn look_again() const;
  WorkerPool::Turn finish_round();
  SourceStatus publish_status();

  Source source_;
  std::string name_;
  EngineParts engine_;
  const SourceSettings& section_;
  bool is_first_round_ = true;

  // The round under way.
  Phase phase_ = Phase::discovering;
  TimePoint phase_began_;
  TimePoint deadline_;  // of the phase
  std::optional<DiscoveryContext> found_;
  Duration cpu_time_{};
  std::vector<TaskRecord> tasks_;

  // Warnings are for start-up, which for this source lasts until every first read has returned.
  bool gives_warnings_;
  std::set<std::string> given_warnings_;

  // What the source keeps from one discovery to the next.
  std::map<std::string, std::string> notes_;
  std::any kept_;
};

}  // namespace hwtap::engine

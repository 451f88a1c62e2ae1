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
  explicit StartUp(std::size_t sources, Countdown::Clock::time_point now = Countdown::Clock::now())
      : discovered(sources, now + std::chrono::milliseconds(300)),
        sampled(sources, now + std::chrono::milliseconds(900)) {}

  // No task starts before this, so that the pinned thread's periods are known when lanes are chosen.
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
  StartUp& start_up;
};

class Discoverer {
 public:
  using TimePoint = Countdown::Clock::time_point;

  Discoverer(const Source& source, EngineParts engine);

  // Returns when the next round is due, or nothing if there is to be none. A round may hang in the source.
  std::optional<TimePoint> run_round();

 private:
  DiscoveryContext discover();
  TimePoint deadline_for_first_reads() const;
  SourceStatus publish_status(const DiscoveryContext& found, std::span<const TaskRecord> tasks,
                              TimePoint deadline);

  Source source_;
  std::string name_;
  EngineParts engine_;
  const SourceSettings& section_;
  bool is_first_round_ = true;

  // Warnings are for start-up, which for this source lasts until every first read has returned.
  bool gives_warnings_;
  std::set<std::string> given_warnings_;

  // What the source keeps from one discovery to the next.
  std::map<std::string, std::string> notes_;
  std::any kept_;
};

}  // namespace hwtap::engine

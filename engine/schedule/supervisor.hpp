// One source's thread: it surveys the machine, and starts and ends tasks as devices come and go.
#pragma once

#include <set>

#include "engine/schedule/lanes.hpp"
#include "engine/sources/table.hpp"

namespace hwtap::engine {

// A count of things yet to happen, which nobody waits for past a deadline.
class Countdown {
 public:
  using Clock = std::chrono::steady_clock;

  Countdown(std::size_t count, Clock::time_point deadline) : count_(count), deadline_(deadline) {}

  void arrive();
  void wait();
  Clock::time_point deadline() const { return deadline_; }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t count_;
  Clock::time_point deadline_;
};

// What all supervisors share. It lasts as long as the process.
struct Surroundings {
  const Settings& settings;
  const Root& root;
  Publisher& publisher;
  Lanes& lanes;
  Warnings& warnings;
  Countdown& surveyed;
  Countdown& tried;
};

Pace pace_of(const Plan& plan, const Sampling& section, const Settings& settings);

class Supervisor {
 public:
  Supervisor(const Source& source, Surroundings around);

  void run();

 private:
  struct Entry {
    std::shared_ptr<Task> task;
    std::string fingerprint;
    Trial trial;
    bool warns = false;
  };

  struct Progress {
    bool sampled;  // the source has metrics
    bool waiting;  // some first read has not returned
  };

  DiscoveryContext survey();
  void reconcile(std::vector<Plan>& plans);
  void warn(const std::string& message);
  Progress report(const DiscoveryContext& found, Countdown::Clock::time_point patience);

  Source source_;
  Surroundings around_;
  bool aloud_;  // until every first read has returned, however long after "ready" that is
  std::set<std::string> warned_;
  SourceSettings section_;
  std::map<std::string, std::string> notes_;
  std::any kept_;
  std::map<std::string, Entry> entries_;
  std::uint32_t generation_ = 0;
};

}  // namespace hwtap::engine

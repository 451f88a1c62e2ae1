// `hwtap run` on a written node, with causes planted before the run and during it. Only the programs and the
// public library are used, so these tests hold however the analysis is built.
#pragma once

#include <gmock/gmock.h>
#include <sys/types.h>

#include <chrono>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/running_engine.hpp"
#include "tests/support/written_node.hpp"

namespace hwtap::test {

struct RunReport {
  // Each is "KIND [DEVICE] TEXT", from the JSON.
  Words findings;
  Words not_checked;

  nlohmann::json summary;
  std::string text;

  double seconds() const { return summary.at("seconds"); }
  Words not_checked_of(const std::string& kind) const;

  // Drops what the run's own account says of the real machine, on which other tests are running.
  void keep_to_the_written_node();
};

// Reads what a run has written, and checks that its text lists the same findings as its JSON.
RunReport report_of_run(const std::string& json_path, const std::string& text);

class PlantedRun;

struct Planting {
  using Step = std::function<void(PlantedRun&)>;

  Step node;    // before the engine starts
  Step before;  // the engine has sampled this by the time that the command starts
  Step during;  // the engine samples the node both before and after this, while the command runs

  std::vector<int> cpus{real_cpus().back()};  // the command's
  std::string sources;                        // as for --sources; by default, all that the node has
  std::string script = "read -r go";          // of the command, whose input ends when the run should
  std::function<void()> prepare;              // runs in the process of `hwtap run`

  // Many thresholds are shares of the run, so a planted time stays above one only in a run that is this
  // short.
  double longest_seconds = 60;
};

class PlantedRun : public WrittenNode {
 public:
  // Makes the run again if a busy machine kept the engine from sampling it, or made it too long. Whether
  // to do so never depends on what the run found.
  static RunReport observe(const Planting& planting);

  // Waits until the engine has read all that has been planted.
  void await_samples();

  pid_t command() const { return command_; }
  double seconds_so_far() const;

 private:
  PlantedRun() = default;

  void start_engine(const std::string& sources);
  RunReport follow(const Planting& planting, std::chrono::milliseconds least_length);
  bool engine_stalled();

  std::optional<RunningEngine> engine_;
  std::vector<Metric> one_of_each_group_;
  pid_t command_ = 0;
  std::chrono::steady_clock::time_point began_;
};

double cpu_seconds_of(pid_t process);

// Where a figure that depends on the run's length must lie.
struct FigureRange {
  double least;
  double most;
};

// The percentage of the run that a time is.
FigureRange share_of_run(double seconds, const RunReport& report);

// Matches this text, with a number in the place of each {}. A range allows for rounding to three digits.
testing::Matcher<std::string> reads_as(const std::string& text, const std::vector<FigureRange>& ranges = {});

}  // namespace hwtap::test

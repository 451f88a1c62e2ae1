// hwtap's metrics as user counters of Google Benchmark. Put this line just before a benchmark's loop:
//
//   const hwtap::BenchmarkCounters counters(state, {"gpu.clock", "vmstat.pgfault"});
//
// For the percentiles of single iterations, and what delayed the slow ones, see BenchmarkLatency.
#pragma once

#include <benchmark/benchmark.h>

#include <cmath>
#include <hwtap/hwtap.hpp>
#include <numeric>
#include <optional>

// Debian 12's Google Benchmark divides by the mean to give each counter's variation over the repetitions, and
// so prints -nan% for one that is 0 in all, as `disturbed` should be. Its shared library takes this function
// in place of its own. It gives 0 for that case, as later releases do.
namespace benchmark {

// NOLINTNEXTLINE(readability-identifier-naming)
[[gnu::used, gnu::visibility("default")]] inline double StatisticsCV(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double sum = std::accumulate(values.begin(), values.end(), 0.0);
  if (values.size() < 2 || std::fpclassify(sum) == FP_ZERO) return 0;
  const double mean = sum / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (count - 1)) / mean;
}

}  // namespace benchmark

namespace hwtap {

class [[nodiscard]] BenchmarkCounters {
 public:
  explicit BenchmarkCounters(benchmark::State& state, std::vector<std::string> patterns = {})
      : state_(state), patterns_(std::move(patterns)) {
    // The counters are the node's, so one thread speaks for all.
    if (state.thread_index() != 0) return;
    try {
      if (reader_.emplace().refresh() < 0) throw Error(HWTAP_ERROR_NO_ENGINE, hwtap_last_error());
      // This waits for new samples, so that none of the set-up is counted.
      Follower(patterns_).stop();
      follower_.emplace(patterns_);
    } catch (const Error& error) {
      if (error.status() == HWTAP_ERROR_NOT_FOUND || error.status() == HWTAP_ERROR_ARGUMENT) {
        state.SkipWithError(error.what());
      } else {
        state.SetLabel("hwtap: no engine, so not checked");
      }
    }
  }

  BenchmarkCounters(const BenchmarkCounters&) = delete;
  BenchmarkCounters& operator=(const BenchmarkCounters&) = delete;

  ~BenchmarkCounters() {
    try {
      if (follower_ && reader_) report(*follower_, *reader_);
    } catch (const std::exception& error) {
      state_.SetLabel(error.what());
    }
  }

 private:
  void report(Follower& follower, Reader& reader) {
    using benchmark::Counter;
    const hwtap_totals totals = follower.totals();
    if (reader.refresh() != HWTAP_OK) return state_.SetLabel("hwtap: the engine stopped, so not checked");
    bool estimate = totals.estimate != 0;
    if (!std::isnan(totals.joules))
      state_.counters["joules"] = Counter(totals.joules, Counter::kAvgIterations);
    std::string label;
    for (const std::string& pattern : patterns_) {
      for (const Metric metric : reader.list(pattern)) {
        const Description about = reader.describe(metric);
        const hwtap_figures figures = follower.figures(about.full_name);
        // Energy goes on being used between the loop and the samples around it.
        const double change =
            std::string(about.unit) == "joules" ? figures.rate * totals.seconds : figures.delta;
        const Counter counter =
            about.kind == HWTAP_COUNTER ? Counter(change, Counter::kAvgIterations) : Counter(figures.mean);
        if (std::isnan(counter.value)) {
          label = std::string("hwtap: no value for ") + about.full_name;
        } else {
          state_.counters[about.full_name] = counter;
        }
        estimate |= figures.estimate != 0 || std::isnan(counter.value);
      }
    }
    state_.counters["estimate"] = estimate;
    state_.counters["disturbed"] = totals.finding_count > 0;
    if (totals.finding_count > 0) label = totals.findings[0] + (label.empty() ? label : ' ' + label);
    if (!label.empty()) state_.SetLabel(label);
  }

  benchmark::State& state_;
  std::vector<std::string> patterns_;
  std::optional<Reader> reader_;
  std::optional<Follower> follower_;
};

// The percentiles of a benchmark's iterations as counters, and what delayed the slow ones as its label:
//
//   const hwtap::BenchmarkLatency latency(state, hwtap::Percentile{99});
//   for (auto _ : state) {
//     const hwtap::Region timed = latency.iteration();
//     ...
//   }
class [[nodiscard]] BenchmarkLatency {
 public:
  explicit BenchmarkLatency(benchmark::State& state, Percentile slow = {99})
      : state_(state), percentile_(slow) {
    follow();
  }
  BenchmarkLatency(benchmark::State& state, std::chrono::nanoseconds limit) : state_(state), limit_(limit) {
    follow();
  }
  BenchmarkLatency(const BenchmarkLatency&) = delete;
  BenchmarkLatency& operator=(const BenchmarkLatency&) = delete;

  ~BenchmarkLatency() {
    try {
      if (follower_) report(follower_->totals(kRegion));
    } catch (const std::exception& error) {
      state_.SetLabel(error.what());
    }
  }

  Region iteration() const noexcept {
    return limit_ ? Region(kRegion, *limit_) : Region(kRegion, percentile_);
  }

 private:
  static constexpr const char* kRegion = "iteration";

  // The first thread's follower takes every thread's iterations.
  void follow() {
    try {
      if (state_.thread_index() == 0)
        follower_.emplace(std::vector<std::string>(), HWTAP_FOLLOW_ON_THREAD | HWTAP_FOLLOW_SLOW_MARKS);
    } catch (const Error& error) {
      state_.SetLabel(error.what());
    }
  }

  void report(const hwtap_totals& totals) {
    for (const auto& [name, seconds] :
         {std::pair("p50", totals.p50), {"p99", totals.p99}, {"p999", totals.p999}, {"max", totals.max}})
      state_.counters[name] = seconds;
    state_.counters["slow"] = static_cast<double>(totals.slow_calls);
    state_.counters["untimed"] = static_cast<double>(totals.untimed_calls);
    if (totals.slow_cause != nullptr) state_.SetLabel(std::string("slow: ") + totals.slow_cause);
  }

  benchmark::State& state_;
  Percentile percentile_{};
  std::optional<std::chrono::nanoseconds> limit_;
  std::optional<Follower> follower_;
};

}  // namespace hwtap

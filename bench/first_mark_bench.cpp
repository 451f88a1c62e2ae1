// What a thread's first region costs, and what is left for its later ones. first_marks.cpp does the timing,
// since only a new process has a first thread.
#include <map>
#include <sstream>

#include "harness.hpp"

namespace hwtap::bench {
namespace {

using test::operator+;  // NOLINT(misc-unused-using-decls)

constexpr const char* kFirstMarks = BUILD_DIR "/bench/first_marks";

struct FirstMarks {
  Series times_us;
  Series later_faults;
};

// By who marks: `first`, `later` or `forked`.
using ByMarker = std::map<std::string, FirstMarks>;

void add_output(const test::Words& words, ByMarker& figures) {
  std::istringstream lines(test::run(words).out);
  std::string who;
  for (double time_ns = 0, faults = 0; lines >> who >> time_ns >> faults;) {
    figures[who].times_us.push_back(time_ns / 1000);
    figures[who].later_faults.push_back(faults);
  }
}

// Floor: mapping memory, and writing a time to it. The page faults are those of 32,768 marks, made at once
// after the first or, with a pause, once the follower has had time to poll.
void a_threads_first_mark(benchmark::State& state, const test::Words& launcher, const std::string& mode,
                          const std::string& pause_ms) {
  unpin();
  ByMarker ours;
  ByMarker floors;
  while (state.KeepRunning()) {
    add_output(launcher + test::Words{kFirstMarks, mode, pause_ms}, ours);
    add_output(launcher + test::Words{kFirstMarks, "floor", pause_ms}, floors);
  }
  if (ours.empty() || ours.size() != floors.size()) return state.SkipWithError("first_marks did not run");
  for (const auto& [who, figures] : ours) {
    state.counters[who + "_us"] = median(figures.times_us);
    state.counters[who + "_p90_us"] = quantile(figures.times_us, 0.9);
    state.counters[who + "_floor_us"] = median(floors[who].times_us);
    state.counters[who + "_faults"] = median(figures.later_faults);
  }
}

test::Words under_run() { return {HWTAP, "run", "--sources", "cpu", "--"}; }

BENCHMARK_CAPTURE(a_threads_first_mark, no_follower, {}, "plain", "0")->Iterations(51);
BENCHMARK_CAPTURE(a_threads_first_mark, own_follower, {}, "follow", "0")->Iterations(51);
BENCHMARK_CAPTURE(a_threads_first_mark, own_follower_paused, {}, "follow", "30")->Iterations(11);
BENCHMARK_CAPTURE(a_threads_first_mark, under_run, under_run(), "plain", "0")->Iterations(51);
BENCHMARK_CAPTURE(a_threads_first_mark, under_run_paused, under_run(), "plain", "30")->Iterations(11);

}  // namespace
}  // namespace hwtap::bench

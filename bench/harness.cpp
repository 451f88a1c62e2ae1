#include "harness.hpp"

#include <sched.h>

#include <algorithm>
#include <sstream>

namespace hwtap::bench {

using namespace test;

double quantile(Series values, double share) {
  std::ranges::sort(values);
  return values.at(static_cast<std::size_t>(share * static_cast<double>(values.size() - 1)));
}

void report(benchmark::State& state, const std::string& unit, const Series& ours, const Series& floors) {
  Series ratios;
  for (std::size_t i = 0; i < ours.size(); ++i) ratios.push_back(ours[i] / floors[i]);
  state.counters["hwtap_" + unit] = median(ours);
  state.counters["floor_" + unit] = median(floors);
  state.counters["ratio"] = median(ratios);
  state.counters["ratio_p25"] = quantile(ratios, 0.25);
  state.counters["ratio_p75"] = quantile(ratios, 0.75);
}

namespace {

// As it was before any benchmark pinned this thread.
const cpu_set_t kAllowed = []() noexcept {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  return allowed;
}();

}  // namespace

std::pair<int, int> two_cpus() {
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &kAllowed)) cpus.push_back(cpu);
  }
  return {cpus.front(), cpus.back()};
}

void pin(int cpu) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
}

std::int64_t cpu_time_ns(pid_t process) {
  clockid_t clock = 0;
  clock_getcpuclockid(process, &clock);
  return shm::clock_ns(clock);
}

Engine::Engine(const test::Words& options, const std::string& config, const std::function<void()>& prepare)
    : process_(test::Words{HWTAPD, "--segment", segment_, "--config", scratch_.write("hwtap.toml", config)} +
                   options,
               [&] {
                 sched_setaffinity(0, sizeof kAllowed, &kAllowed);
                 if (prepare) prepare();
               }) {
  if (process_.line() != "ready") throw std::runtime_error("hwtapd did not start: " + process_.wait().err);
}

void report_output(benchmark::State& state, const std::string& unit, const test::Words& words) {
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    std::istringstream lines(test::run(words).out);
    for (double one = 0, floor = 0; lines >> one >> floor;) {
      ours.push_back(one);
      floors.push_back(floor);
    }
  }
  if (ours.empty()) return state.SkipWithError("it is not built");
  report(state, unit, ours, floors);
}

}  // namespace hwtap::bench

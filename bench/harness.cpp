#include "harness.hpp"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>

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

void contest(benchmark::State& state, const std::string& unit, const std::vector<Contestant>& contestants) {
  std::vector<Series> figures(contestants.size());
  while (state.KeepRunning()) {
    for (std::size_t i = 0; i < contestants.size(); ++i) figures[i].push_back(contestants[i].measure());
  }
  std::string table = fmt::format("\n  {:<22}{:>12}  {:<34}{}\n", "", unit, "to the floor (quartiles)",
                                  "to " + contestants[1].name);
  for (std::size_t i = 0; i < contestants.size(); ++i) {
    const std::string& name = contestants[i].name;
    state.counters[fmt::format("{}_{}", name, unit)] = median(figures[i]);
    table += fmt::format("  {:<22}{:>12.1f}  ", name, median(figures[i]));
    for (std::size_t base = 0; base < std::min<std::size_t>(i, 2); ++base) {
      Series ratios(figures[i].size());
      std::ranges::transform(figures[i], figures[base], ratios.begin(), std::divides());
      const std::string key = name + (base == 0 ? "_to_floor" : "_to_hwtap");
      const double middle = state.counters[key] = median(ratios);
      const double low = state.counters[key + "_p25"] = quantile(ratios, 0.25);
      const double high = state.counters[key + "_p75"] = quantile(ratios, 0.75);
      const int decimals = middle < 100 ? 3 - static_cast<int>(middle > 2) : 0;
      table += fmt::format("{:<34}",
                           fmt::format("{1:.{0}f} ({2:.{0}f} to {3:.{0}f})", decimals, middle, low, high));
    }
    table += '\n';
  }
  fmt::print(stderr, "{}", table);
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

void unpin() { sched_setaffinity(0, sizeof kAllowed, &kAllowed); }

std::int64_t cpu_time_ns(pid_t process) {
  clockid_t clock = 0;
  clock_getcpuclockid(process, &clock);
  return clock_ns(clock);
}

double childrens_cpu_seconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

double status_mib(pid_t process, const std::string& row) {
  const std::string status = contents("/proc/" + std::to_string(process) + "/status");
  return std::stod(status.substr(status.find(row + ':') + row.size() + 1)) / 1024;
}

Engine::Engine(const test::Words& options, const std::string& config, const std::function<void()>& prepare)
    : process_(test::Words{HWTAPD, "--segment", segment_, "--config", scratch_.write("hwtap.toml", config)} +
                   options,
               [&] {
                 unpin();
                 if (prepare) prepare();
               }) {
  if (process_.line() != "ready") throw std::runtime_error("hwtapd did not start: " + process_.wait().err);
}

SpinningEngine::SpinningEngine(const std::string& period, const std::string& fields)
    : Scratch("/dev/shm"),
      Engine({"--sources", "mmio", "--cpu", std::to_string(two_cpus().first)},
             fmt::format("wait = 'spin'\n[[mmio]]\nname = 'bar'\nperiod = '{}'\npath = '{}'\n{}\n", period,
                         write("bar", std::string(256, '\1')), fields)) {}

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

// What hwtap run costs the machine and the command, beside perf stat, and what a sample on request costs.
#include <sstream>
#include <thread>

#include "ticks.hpp"

namespace hwtap::bench {
namespace {

using namespace std::literals;
using test::Words;
using test::operator+;  // NOLINT(misc-unused-using-decls)

const char* const kJob = BUILD_DIR "/bench/watched_job";

Words under_hwtap(const Words& command, const Words& options = {}) {
  return Words{HWTAP, "run"} + options + Words{"--"} + command;
}
Words under_perf(const Words& command) { return Words{"perf", "stat", "--"} + command; }

test::Outcome run_to_success(const Words& words) {
  test::Outcome outcome = test::run(words);
  if (outcome.status != 0) throw std::runtime_error(words[0] + " failed: " + outcome.err);
  return outcome;
}

// The CPU time of a command and all the processes that it has waited for.
double cpu_seconds_of(const Words& words) {
  const double before = childrens_cpu_seconds();
  run_to_success(words);
  return childrens_cpu_seconds() - before;
}

// Of all hwtap's processes, from start to exit: the whole, less the command alone. Floor: perf stat.
void cpu_of_a_run_of_10_seconds(benchmark::State& state, const char* kind, const Words& options) {
  constexpr int kSeconds = 10;
  unpin();
  const Words command{kind == "marks"sv ? BUILD_DIR "/bench/marking_job" : kJob, kind,
                      std::to_string(kSeconds)};
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    const double alone = cpu_seconds_of(command);
    ours.push_back(100 * (cpu_seconds_of(under_hwtap(command, options)) - alone) / kSeconds);
    floors.push_back(100 * (cpu_seconds_of(under_perf(command)) - alone) / kSeconds);
  }
  report(state, "percent", ours, floors);
}
BENCHMARK_CAPTURE(cpu_of_a_run_of_10_seconds, asleep, "sleep", {})->Iterations(1);
BENCHMARK_CAPTURE(cpu_of_a_run_of_10_seconds, with_regions, "regions", {})->Iterations(1);
BENCHMARK_CAPTURE(cpu_of_a_run_of_10_seconds, with_regions_and_json, "regions", {"--json", "/dev/null"})
    ->Iterations(1);
BENCHMARK_CAPTURE(cpu_of_a_run_of_10_seconds, with_slow_marks, "marks", {})->Iterations(1);

// The share of its time that a job loses on its worst CPU, in percent. Floor: the job alone.
void time_lost_by_a_job_on_every_cpu(benchmark::State& state) {
  unpin();
  const Words job{kJob, "spin", "2"};
  const auto lost = [](const Words& words) { return std::stod(run_to_success(words).out); };
  Series alone;
  Series ours;
  Series perfs;
  while (state.KeepRunning()) {
    alone.push_back(lost(job));
    ours.push_back(lost(under_hwtap(job)) - alone.back());
    perfs.push_back(lost(under_perf(job)) - alone.back());
  }
  state.counters["alone_percent"] = median(alone);
  state.counters["hwtap_points"] = median(ours);
  state.counters["hwtap_points_p25"] = quantile(ours, 0.25);
  state.counters["hwtap_points_p75"] = quantile(ours, 0.75);
  state.counters["perf_points"] = median(perfs);
}
BENCHMARK(time_lost_by_a_job_on_every_cpu)->Iterations(9);

// Floor: perf stat.
void run_true_with_no_engine(benchmark::State& state) {
  unpin();
  const auto milliseconds = [](const Words& words) {
    return nanoseconds_each([&] { run_to_success(words); }, 1) / 1e6;
  };
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    ours.push_back(milliseconds(under_hwtap({"true"})));
    floors.push_back(milliseconds(under_perf({"true"})));
  }
  report(state, "ms", ours, floors);
}
BENCHMARK(run_true_with_no_engine)->Iterations(61);

// From the call to its return. Floor: the engine's CPU for a tick of the same sources, as often.
void a_sample_on_request(benchmark::State& state, Duration period) {
  const Engine resting({"--sources", "cpu,memory,vmstat,net,disk", "--period", "1h", "--cpu",
                        std::to_string(two_cpus().first)},
                       "request_budget = '100%'");
  const Reader reader(resting.segment());
  const std::vector<Metric> five{reader.find("cpu.ctxt"), reader.find("memory.MemFree"),
                                 reader.find("vmstat.pgfault"), reader.list("net.rx_bytes").at(0),
                                 reader.list("disk.read_bytes").at(0)};
  FiveSources ticking(period);
  pin(two_cpus().second);
  Series ours;
  Series cpu;
  Series floors;
  while (state.KeepRunning()) {
    Series waits;
    const std::int64_t cpu_before_ns = cpu_time_ns(resting.pid());
    while (std::ssize(waits) < turn_at(period) / period) {
      sleep_to_next_tick(period);
      hwtap_status status = HWTAP_OK;
      waits.push_back(nanoseconds_each([&] { status = reader.sample_now(five); }, 1) / 1e3);
      if (status != HWTAP_OK) return state.SkipWithError(hwtap_last_error());
    }
    cpu.push_back(static_cast<double>(cpu_time_ns(resting.pid()) - cpu_before_ns) / 1e3 /
                  static_cast<double>(waits.size()));
    ours.push_back(median(waits));
    floors.push_back(ticking.per_tick());
  }
  report(state, "us", ours, floors);
  state.counters["engine_cpu_us"] = median(cpu);
}
BENCHMARK_CAPTURE(a_sample_on_request, every_10ms, 10ms)->Iterations(11);
BENCHMARK_CAPTURE(a_sample_on_request, every_100ms, 100ms)->Iterations(5);

}  // namespace
}  // namespace hwtap::bench

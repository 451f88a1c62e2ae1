// What hwtap costs on a written tree of 384 CPUs. The tree's files are on a tmpfs, so these figures leave out
// the time that a real kernel takes to make their text.
#include <algorithm>
#include <filesystem>
#include <map>
#include <sstream>
#include <thread>

#include "harness.hpp"
#include "tests/support/large_node.hpp"

namespace hwtap::bench {
namespace {

using namespace std::chrono_literals;
using test::operator+;  // NOLINT(misc-unused-using-decls)

constexpr int kSeconds = 10;

// Enough CPUs for each queue that `interrupts` has as many metrics as it ever will.
constexpr int kCpusToFillInterrupts = 32;

double milliseconds_since(std::int64_t start_ns) {
  return static_cast<double>(monotonic_ns() - start_ns) / 1e6;
}

// A process and its children, apart from one.
std::vector<pid_t> family_of(pid_t parent, pid_t left_out) {
  std::vector<pid_t> family{parent};
  for (const auto& thread :
       std::filesystem::directory_iterator("/proc/" + std::to_string(parent) + "/task")) {
    std::istringstream children(test::contents(thread.path() / "children"));
    for (pid_t child = 0; children >> child;) {
      if (child != left_out) family.push_back(child);
    }
  }
  return family;
}

// Keeps the node's counters moving for some seconds. Returns the processes' CPU time, in percent of a core.
double percent_while_it_works(test::LargeNode& node, const std::vector<pid_t>& processes) {
  const auto used_ns = [&] {
    std::int64_t sum = 0;
    for (const pid_t process : processes) sum += cpu_time_ns(process);
    return sum;
  };
  const auto start = std::chrono::steady_clock::now();
  const std::int64_t before_ns = used_ns();
  for (int second = 1; second <= kSeconds; ++second) {
    node.advance();
    std::this_thread::sleep_until(start + second * 1s);
  }
  return 100.0 * std::chrono::nanoseconds(used_ns() - before_ns) / (std::chrono::steady_clock::now() - start);
}

// Follows the processes until all have ended, and adds up their peaks. A shared page counts in each of them.
double summed_peak_mib(const std::vector<pid_t>& processes) {
  std::map<pid_t, double> peaks;
  for (bool any_left = true; std::exchange(any_left, false); std::this_thread::sleep_for(1ms)) {
    for (const pid_t process : processes) {
      const std::string status = test::contents("/proc/" + std::to_string(process) + "/status");
      const std::size_t row = status.find("VmHWM:");
      if (row == std::string::npos) continue;
      peaks[process] = std::stod(status.substr(status.find(':', row) + 1)) / 1024;
      any_left = true;
    }
  }
  double sum = 0;
  for (const auto& [process, peak] : peaks) sum += peak;
  return sum;
}

void run_on_384_cpus(benchmark::State& state, bool with_json, int cpus_per_queue) {
  test::LargeNode node(cpus_per_queue);
  const test::Scratch scratch;
  Series start_ms;
  Series percents;
  Series peaks;
  while (state.KeepRunning()) {
    const std::int64_t start_ns = monotonic_ns();
    test::Process run(
        test::Words{HWTAP, "run", "--root", node.path()} +
        (with_json ? test::Words{"--json", scratch / "run.json"} : test::Words{}) +
        test::Words{"--", "sh", "-c", "echo $$; exec sleep " + std::to_string(kSeconds) + ".5"});
    const std::optional<std::string> command = run.line();
    if (!command) return state.SkipWithError("hwtap did not start the command");
    start_ms.push_back(milliseconds_since(start_ns));
    const std::vector<pid_t> processes = family_of(run.pid(), std::stoi(*command));
    percents.push_back(percent_while_it_works(node, processes));
    peaks.push_back(summed_peak_mib(processes));
    if (run.wait().status != 0) return state.SkipWithError("hwtap failed");
  }
  state.counters["start_ms"] = median(start_ms);
  state.counters["percent_of_core"] = median(percents);
  state.counters["peak_MiB"] = median(peaks);
}
BENCHMARK_CAPTURE(run_on_384_cpus, text, false, 2)->Iterations(1);
BENCHMARK_CAPTURE(run_on_384_cpus, json, true, 2)->Iterations(1);
BENCHMARK_CAPTURE(run_on_384_cpus, json_of_most_interrupts, true, kCpusToFillInterrupts)->Iterations(1);

// The greatest age of any group's latest sample, over some seconds.
double oldest_seconds(const Reader& reader) {
  std::map<std::string, Metric> one_of_each;
  for (const Metric metric : reader.list()) one_of_each.emplace(reader.describe(metric).group, metric);
  std::int64_t oldest_ns = 0;
  for (int look = 0; look < 300; ++look, std::this_thread::sleep_for(10ms)) {
    for (const auto& [group, metric] : one_of_each)
      oldest_ns = std::max<std::int64_t>(oldest_ns, monotonic_ns() - reader.read(metric).time_ns);
  }
  return seconds_of(oldest_ns);
}

void default_engine_on_384_cpus(benchmark::State& state) {
  test::LargeNode node;
  while (state.KeepRunning()) {
    const std::int64_t start_ns = monotonic_ns();
    const Engine engine({"--root", node.path()});
    state.counters["ready_ms"] = milliseconds_since(start_ns);
    const Reader reader(engine.segment());
    state.counters["oldest_seconds"] = oldest_seconds(reader);
    state.counters["percent_of_core"] = percent_while_it_works(node, {engine.pid()});
    state.counters["peak_MiB"] = status_mib(engine.pid(), "VmHWM");
    state.counters["metrics"] = static_cast<double>(reader.list().size());
  }
}
BENCHMARK(default_engine_on_384_cpus)->Iterations(1);

}  // namespace
}  // namespace hwtap::bench

// Very many metrics, devices that keep changing, and an engine that cannot end.
#include <fmt/format.h>
#include <sched.h>
#include <sys/mount.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "ticks.hpp"

namespace hwtap::bench {
namespace {

using namespace std::chrono_literals;

double milliseconds_since(std::int64_t start_ns) {
  return static_cast<double>(monotonic_ns() - start_ns) / 1e6;
}

// Each has 16 metrics.
std::string interfaces(int first, int count) {
  std::string table = "Inter-| Receive | Transmit\n face |bytes packets|bytes packets\n";
  for (int i = first; i < first + count; ++i)
    table += fmt::format("veth{0}: {0}000 {0} 0 0 0 0 0 0 {0}000 {0} 0 0 0 0 0 0\n", i);
  return table;
}

std::map<std::string, double> costs_of(int metrics) {
  const test::Scratch root("/dev/shm");
  root.write("proc/net/dev", interfaces(0, metrics / 16));
  std::map<std::string, double> costs;
  std::int64_t start_ns = monotonic_ns();
  const Engine engine({"--root", root.path(), "--sources", "net"});
  costs["ready_ms"] = milliseconds_since(start_ns);

  start_ns = monotonic_ns();
  const Reader reader(engine.segment());
  const std::string last = fmt::format("net.rx_bytes{{device=veth{}}}", metrics / 16 - 1);
  reader.find(last);
  costs["first_find_ms"] = milliseconds_since(start_ns);
  costs["find_us"] = nanoseconds_each([&] { reader.find(last); }, 1000) / 1e3;
  costs["tick_us"] = process_per_tick(engine.pid(), 100ms, 2s);
  costs["private_MiB"] = status_mib(engine.pid(), "RssAnon");
  costs["segment_MiB"] = static_cast<double>(std::filesystem::file_size(engine.segment())) / (1 << 20);
  return costs;
}

// Floor: a tenth as many. `_growth` is the ratio to that.
void a_hundred_thousand_metrics(benchmark::State& state) {
  std::map<std::string, Series> costs;
  while (state.KeepRunning()) {
    const auto few = costs_of(10'000);
    for (const auto& [name, cost] : costs_of(100'000)) {
      costs[name].push_back(cost);
      costs[name + "_growth"].push_back(cost / few.at(name));
    }
  }
  for (const auto& [name, series] : costs) state.counters[name] = median(series);
}
BENCHMARK(a_hundred_thousand_metrics)->Iterations(5)->Unit(benchmark::kMillisecond);

// Every 100 ms, 10 of 50 interfaces give way to ones with new names, and so does a sensor every second. Peaks
// are of each half of the ten minutes.
void soak_with_churn(benchmark::State& state) {
  constexpr int kSteps = 6000;
  const test::Scratch root("/dev/shm");
  root.write("proc/net/dev", interfaces(0, 50));
  const Engine engine({"--root", root.path(), "--sources", "net,hwmon"});
  const std::string process = "/proc/" + std::to_string(engine.pid());
  const auto entries = [](const std::string& path) {
    return static_cast<double>(std::distance(std::filesystem::directory_iterator(path), {}));
  };
  while (state.KeepRunning()) {
    for (int step = 0; step < kSteps; ++step, sleep_to_next_tick(100ms)) {
      root.write("proc/net/dev", interfaces(10 * step, 50));
      if (step % 10 == 0) {
        const auto sensor = [](int number) { return fmt::format("sys/class/hwmon/hwmon{}", number); };
        root.write(sensor(step) + "/name", fmt::format("chip{}\n", step));
        root.write(sensor(step) + "/temp1_input", "40000\n");
        root.remove(sensor(step - 50));
      }
      const auto peak = [&](const std::string& name, double level) {
        double& highest = state.counters[name + (step < kSteps / 2 ? "_early" : "_late")];
        highest = std::max(highest, level);
      };
      peak("private_MiB", status_mib(engine.pid(), "RssAnon"));
      peak("shared_MiB", status_mib(engine.pid(), "RssShmem"));
      peak("descriptors", entries(process + "/fd"));
      peak("threads", entries(process + "/task"));
    }
  }
  const Reader reader(engine.segment());
  if (!reader.read(reader.find(fmt::format("net.rx_bytes{{device=veth{}}}", 10 * kSteps))))
    state.SkipWithError("the engine has not kept up");
}
BENCHMARK(soak_with_churn)->Iterations(1)->Unit(benchmark::kSecond);

// From SIGKILL to the next engine's "ready". Floor: the same with no read hung.
void restart_beside_a_hung_read(benchmark::State& state) {
  const test::Scratch scratch("/dev/shm");
  const test::Scratch mount;
  if (unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0)
    return state.SkipWithError("this needs root, for a mount namespace");
  test::Process server({BUILD_DIR "/tests/hung_fs", mount.path(), scratch / "hang"});
  if (server.line() != "ready") return state.SkipWithError("this needs FUSE, and hung_fs from scripts/test");
  const auto restart_ms = [&](bool hung) {
    const Engine old({"--sources", "file"},
                     fmt::format("[[file]]\nname = 'a'\npath = '{}'", mount / "value"));
    if (hung) {
      scratch.write("hang", "");
      server.line();
    }
    const std::int64_t start_ns = monotonic_ns();
    kill(old.pid(), SIGKILL);
    std::optional<test::Process> next;
    test::eventually([&] {
      return next.emplace(test::Words{HWTAPD, "--segment", old.segment()}).line() == "ready";
    });
    const double taken_ms = milliseconds_since(start_ns);
    scratch.remove("hang");
    return taken_ms;
  };
  contest(state, "ms",
          {{"floor", [&] { return restart_ms(false); }}, {"hwtap", [&] { return restart_ms(true); }}});
  umount2(mount.path().c_str(), MNT_DETACH);
}
BENCHMARK(restart_beside_a_hung_read)->Iterations(9)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hwtap::bench

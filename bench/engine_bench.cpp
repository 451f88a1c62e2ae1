// What the engine costs the machine.
#include <fnmatch.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <thread>

#include "ticks.hpp"

namespace hwtap::bench {
namespace {

using namespace std::chrono_literals;

// Floor: a loop that sleeps and reads the same files. `fewest_reads` makes only the calls that the engine
// does.
void engine_cpu_per_tick(benchmark::State& state, Duration period) {
  pin(two_cpus().second);
  FiveSources engine(period);
  FloorReader floor(five_files());
  FloorReader fewest(five_files(), FloorReader::Until::short_read);
  contest(state, "us",
          {{"floor", [&] { return floor.per_tick(period, turn_at(period)); }},
           {"hwtap", [&] { return engine.per_tick(); }},
           {"fewest_reads", [&] { return fewest.per_tick(period, turn_at(period)); }}});
}
BENCHMARK_CAPTURE(engine_cpu_per_tick, 1ms, 1ms)->Iterations(31)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(engine_cpu_per_tick, 100ms, 100ms)->Iterations(15)->Unit(benchmark::kMillisecond);

// Processes that each wake every 100 ms. Given a segment, they read every metric in it when they do.
class Crowd {
 public:
  explicit Crowd(const char* segment) {
    for (pid_t& member : members_) {
      member = fork();
      if (member == 0) take_part(segment);
    }
    std::this_thread::sleep_for(1s);
  }
  Crowd(const Crowd&) = delete;
  Crowd& operator=(const Crowd&) = delete;

  ~Crowd() {
    for (const pid_t member : members_) {
      if (member > 0 && kill(member, SIGKILL) == 0) waitpid(member, nullptr, 0);
    }
  }

 private:
  [[noreturn]] static void take_part(const char* segment) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    std::optional<Reader> reader;
    const std::vector<Metric> metrics =
        segment != nullptr ? reader.emplace(segment).list() : std::vector<Metric>();
    for (;; std::this_thread::sleep_for(100ms)) {
      for (const Metric metric : metrics) benchmark::DoNotOptimize(reader->read(metric));
    }
  }

  std::array<pid_t, 200> members_{};
};

// Floor: the same engine beside 200 processes that wake as often and are not attached. Processes and their
// context switches cost any reader of /proc something, so none at all would not be a fair floor.
void engine_cpu_with_200_readers(benchmark::State& state) {
  pin(two_cpus().second);
  FiveSources engine(1ms);
  const auto beside = [&](const char* segment) {
    const Crowd crowd(segment);
    return engine.per_tick();
  };
  Series ours;
  Series floors;
  Series alone;
  while (state.KeepRunning()) {
    ours.push_back(beside(engine.segment().c_str()));
    floors.push_back(beside(nullptr));
    alone.push_back(engine.per_tick());
  }
  report(state, "us", ours, floors);
  state.counters["alone_us"] = median(alone);
}
BENCHMARK(engine_cpu_with_200_readers)->Iterations(15)->Unit(benchmark::kMillisecond);

// Those that the engine keeps open, at the periods of docs/sources.md. Any that is not listed counts as
// rarely read.
std::vector<FloorFile> files_of(pid_t engine) {
  const std::vector<FloorFile> periods{
      {"/proc/interrupts", 10},      {"/proc/softirqs", 10},   {"/proc/schedstat", 10},
      {"/proc/*/snmp", 10},          {"/proc/*", 1},           {"*/cpuidle/*", 10},
      {"/sys/*/node/*", 10},         {"*/runtime_status", 10}, {"*/smt/active", 10},
      {"*/current_clocksource", 10}, {"/sys/*", 100}};
  std::vector<FloorFile> files;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/" + std::to_string(engine) + "/fd")) {
    std::error_code closed;
    const std::string path = std::filesystem::read_symlink(entry, closed);
    const auto rule = std::ranges::find_if(
        periods, [&](const FloorFile& one) { return fnmatch(one.path.c_str(), path.c_str(), 0) == 0; });
    if (rule != periods.end() && entry.is_regular_file(closed)) files.push_back({path, rule->every});
  }
  return files;
}

// Floor: a loop that reads the same files as often. It makes no ioctl, and never looks for new devices.
void default_engine(benchmark::State& state) {
  constexpr Duration kPeriod = 100ms;
  constexpr Duration kTurn = 12s;  // as long as the longest pause between looks for new devices
  const test::Words options{"--cpu", std::to_string(two_cpus().first)};
  pin(two_cpus().second);
  Series ready_ms(15);
  for (double& time : ready_ms) {
    const std::int64_t start_ns = monotonic_ns();
    const Engine engine(options);
    time = static_cast<double>(monotonic_ns() - start_ns) / 1e6;
  }
  const Engine engine(options);
  FloorReader floor(files_of(engine.pid()));
  kill(engine.pid(), SIGSTOP);
  contest(state, "us",
          {{"floor", [&] { return floor.per_tick(kPeriod, kTurn); }},
           {"hwtap", [&] { return process_per_tick(engine.pid(), kPeriod, kTurn); }}});
  state.counters["percent_of_core"] = 100 * (state.counters["hwtap_us"].value * 1us / kPeriod);
  state.counters["peak_resident_MiB"] = status_mib(engine.pid(), "VmHWM");
  state.counters["ready_ms"] = median(ready_ms);
}
BENCHMARK(default_engine)->Iterations(7)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hwtap::bench

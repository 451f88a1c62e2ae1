// What the engine costs the machine.
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <hwtap/hwtap.hpp>
#include <thread>

#include "harness.hpp"
#include "shm/clock.hpp"

namespace hwtap::bench {
namespace {

using namespace std::chrono_literals;

constexpr std::array kFiveFiles{"/proc/stat", "/proc/meminfo", "/proc/vmstat", "/proc/net/dev",
                                "/proc/diskstats"};
constexpr auto kTurn = 300ms;

// Sleeps to each deadline, reads the five files to their ends, and parses nothing. Microseconds of CPU a
// tick.
double floor_per_tick(std::chrono::nanoseconds period, std::chrono::nanoseconds duration) {
  double result = 0;
  std::thread([&] {
    pin(two_cpus().first);
    prctl(PR_SET_TIMERSLACK, 1UL);
    std::vector<Descriptor> files;
    files.reserve(kFiveFiles.size());
    for (const char* path : kFiveFiles) files.emplace_back(open(path, O_RDONLY | O_CLOEXEC));
    std::vector<char> buffer(1 << 20);
    const std::int64_t ticks = duration / period;
    const std::int64_t start_ns = shm::clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (std::int64_t tick = 0; tick < ticks; ++tick) {
      const std::int64_t due_ns = (shm::monotonic_ns() / period.count() + 1) * period.count();
      const timespec due{due_ns / 1'000'000'000, due_ns % 1'000'000'000};
      clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, nullptr);
      for (const Descriptor& file : files) {
        for (ssize_t at = 0, count = 1; count > 0; at += count)
          count = pread(file.get(), buffer.data(), buffer.size(), at);
      }
    }
    result = static_cast<double>(shm::clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / 1e3 /
             static_cast<double>(ticks);
  }).join();
  return result;
}

// The five sources at 1 ms. It is stopped between its turns, so that it never runs beside the floor.
class FastEngine {
 public:
  FastEngine()
      : engine_({"--sources", "cpu,memory,vmstat,net,disk", "--period", "1ms", "--cpu",
                 std::to_string(two_cpus().first)}) {
    kill(engine_.pid(), SIGSTOP);
  }

  const std::string& segment() const { return engine_.segment(); }

  // Microseconds of CPU, in all its threads, for each sample of the group that took the fewest.
  double per_tick() {
    kill(engine_.pid(), SIGCONT);
    std::this_thread::sleep_for(20ms);
    const std::vector<std::uint64_t> before = samples();
    const std::int64_t start_ns = cpu_time_ns(engine_.pid());
    std::this_thread::sleep_for(kTurn);
    const std::int64_t used_ns = cpu_time_ns(engine_.pid()) - start_ns;
    const std::vector<std::uint64_t> after = samples();
    kill(engine_.pid(), SIGSTOP);
    std::uint64_t ticks = UINT64_MAX;
    for (std::size_t i = 0; i < after.size(); ++i) ticks = std::min(ticks, after[i] - before[i]);
    return static_cast<double>(used_ns) / 1e3 / static_cast<double>(ticks);
  }

 private:
  std::vector<std::uint64_t> samples() const {
    std::vector<std::uint64_t> counts(metrics_.size());
    std::ranges::transform(metrics_, counts.begin(),
                           [&](Metric metric) { return reader_.read(metric).sequence; });
    return counts;
  }

  Engine engine_;
  Reader reader_{engine_.segment()};
  std::vector<Metric> metrics_{reader_.find("cpu.ctxt"), reader_.find("memory.MemFree"),
                               reader_.find("vmstat.pgfault"), reader_.find("net.rx_bytes{device=lo}")};
};

void engine_cpu_per_tick_at_1ms(benchmark::State& state) {
  pin(two_cpus().second);
  FastEngine engine;
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    ours.push_back(engine.per_tick());
    floors.push_back(floor_per_tick(1ms, kTurn));
  }
  report(state, "us", ours, floors);
}
BENCHMARK(engine_cpu_per_tick_at_1ms)->Iterations(31)->Unit(benchmark::kMillisecond);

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
  FastEngine engine;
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

// Floor: the five files alone, at the same period.
void default_engine(benchmark::State& state) {
  constexpr auto kSpan = 15s;
  while (state.KeepRunning()) {
    {
      const Engine engine({});
      const std::int64_t start_ns = cpu_time_ns(engine.pid());
      std::this_thread::sleep_for(kSpan);
      state.counters["percent_of_core"] =
          100 * (std::chrono::nanoseconds(cpu_time_ns(engine.pid()) - start_ns) / (1.0 * kSpan));
      const std::string status = test::contents("/proc/" + std::to_string(engine.pid()) + "/status");
      state.counters["peak_resident_MiB"] = std::stod(status.substr(status.find("VmHWM:") + 6)) / 1024;
    }
    state.counters["floor_percent"] = 100 * floor_per_tick(100ms, 5s) / 100'000;
  }
}
BENCHMARK(default_engine)->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hwtap::bench

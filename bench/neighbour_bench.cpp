// What the engine does to a program on another CPU.
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <sstream>
#include <thread>

#include "ticks.hpp"

namespace hwtap::bench {
namespace {

using namespace std::chrono_literals;

// Multiplies its way through 256 KiB, and says how many nanoseconds a pass took.
double work_for(Duration span) {
  static std::array<std::uint64_t, 32'768> words{};
  const std::int64_t start_ns = monotonic_ns();
  std::int64_t now_ns = start_ns;
  double passes = 0;
  for (std::uint64_t carried = 1; now_ns - start_ns < span.count(); now_ns = monotonic_ns()) {
    for (std::uint64_t& word : words) carried = word = (word ^ carried) * 0x9e3779b97f4a7c15 + 1;
    benchmark::DoNotOptimize(words);
    ++passes;
  }
  return static_cast<double>(now_ns - start_ns) / passes;
}

// Floor: nothing on the other CPU, and so is `control`. `bare_loop` only reads the five files there.
void neighbour_of_an_engine_at_1khz(benchmark::State& state) {
  if (two_cpus().first == two_cpus().second) return state.SkipWithError("this needs two CPUs");
  const pid_t bare = fork();
  if (bare < 0) return state.SkipWithError("no process can be made");
  if (bare == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    FloorReader(five_files()).per_tick(1ms, 1h);
    _exit(0);
  }
  const Engine engine({"--period", "1ms", "--cpu", std::to_string(two_cpus().first)});
  pin(two_cpus().second);
  const auto beside = [&](pid_t running) {
    for (const pid_t process : {bare, engine.pid()}) kill(process, process == running ? SIGCONT : SIGSTOP);
    work_for(5ms);
    return work_for(10ms);
  };
  contest(state, "ns",
          {{"floor", [&] { return beside(0); }},
           {"hwtap", [&] { return beside(engine.pid()); }},
           {"control", [&] { return beside(0); }},
           {"bare_loop", [&] { return beside(bare); }}});
  kill(bare, SIGKILL);
  waitpid(bare, nullptr, 0);
}
BENCHMARK(neighbour_of_an_engine_at_1khz)->Iterations(501)->Unit(benchmark::kMillisecond);

// Those that one CPU sends another, as x86 and Arm name them.
double interrupts_sent_to(int cpu) {
  std::istringstream table(test::contents("/proc/interrupts"));
  std::string line;
  std::getline(table, line);
  std::istringstream heading(line);
  int column = 0;
  for (std::string name; heading >> name && name != "CPU" + std::to_string(cpu);) ++column;
  double total = 0;
  while (std::getline(table, line)) {
    std::istringstream row(line);
    std::string name;
    row >> name;
    double count = 0;
    for (int i = 0; i <= column; ++i) row >> count;
    if (name == "RES:" || name == "CAL:" || name == "TLB:" || name.starts_with("IPI")) total += count;
  }
  return total;
}

// Of a busy CPU, in 12 s. Floor: with the engine stopped, which leaves those of every other process.
void interrupts_from_the_default_engine(benchmark::State& state) {
  if (two_cpus().first == two_cpus().second) return state.SkipWithError("this needs two CPUs");
  const Engine engine({"--cpu", std::to_string(two_cpus().first)});
  pin(two_cpus().second);
  const auto count = [&](int signal) {
    kill(engine.pid(), signal);
    work_for(100ms);
    const double before = interrupts_sent_to(two_cpus().second);
    work_for(12s);
    return interrupts_sent_to(two_cpus().second) - before;
  };
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    ours.push_back(count(SIGCONT));
    floors.push_back(count(SIGSTOP));
  }
  state.counters["hwtap_median"] = median(ours);
  state.counters["hwtap_least"] = quantile(ours, 0);
  state.counters["floor_median"] = median(floors);
  state.counters["floor_least"] = quantile(floors, 0);
}
BENCHMARK(interrupts_from_the_default_engine)->Iterations(3)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hwtap::bench

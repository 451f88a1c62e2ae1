// A command for hwtap run to watch: watched_job KIND SECONDS
//
//   sleep, regions            sleep, in steps of 100 ms that may be regions
//   spin                      spins on the clock on every CPU, and prints the percentage that its worst CPU
//   lost threads, waking_threads   have 1,000 threads, which sleep throughout or wake every 200 ms requests
//   serves requests of 10 us, and prints their 99.9th percentile in microseconds switches has two threads
//   that yield to each other, and prints the switches a second
#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <hwtap/hwtap.hpp>
#include <thread>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

double percent_lost_on(int cpu, Clock::duration length) {
  cpu_set_t one{};
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
  Clock::duration lost{};
  const Clock::time_point end = Clock::now() + length;
  for (Clock::time_point last = Clock::now(); last < end;) {
    const Clock::time_point now = Clock::now();
    if (now - last > 1us) lost += now - last;
    last = now;
  }
  return 100 * std::chrono::duration<double>(lost) / length;
}

void spin(Clock::duration length) {
  cpu_set_t allowed{};
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<double> lost(CPU_SETSIZE);
  std::vector<std::thread> threads;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed))
      threads.emplace_back([&, cpu] { lost[cpu] = percent_lost_on(cpu, length); });
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("%f\n", std::ranges::max(lost));
}

void sleep_in_threads(Clock::duration length, Clock::duration step) {
  std::vector<std::jthread> threads(1000);
  for (std::jthread& thread : threads) {
    thread = std::jthread([=] {
      for (Clock::duration slept{}; slept < length; slept += step) std::this_thread::sleep_for(step);
    });
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view kind = argv[1];
  const std::chrono::seconds length(std::strtol(argv[2], nullptr, 10));
  if (kind == "spin") return spin(length), 0;
  if (kind.ends_with("threads")) return sleep_in_threads(length, kind == "threads" ? length : 200ms), 0;
  for (int step = 0; step < length / 100ms; ++step) {
    if (kind == "regions") hwtap_region_begin("step");
    std::this_thread::sleep_for(100ms);
    if (kind == "regions") hwtap_region_end();
  }
}

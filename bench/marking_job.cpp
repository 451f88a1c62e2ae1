// A command with slow marks, for which hwtap run gathers evidence from the start: marking_job KIND SECONDS
//
//   marks      sleeps, and makes a slow mark every 100 ms
//   requests   serves requests of 10 us, and prints their 99.9th percentile in microseconds
//   switches   has two threads that yield to each other, and prints the switches a second
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <hwtap/hwtap.hpp>
#include <thread>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Its work is a fixed time on the clock, plus whatever it loses in gaps.
void serve_requests(Clock::duration length) {
  std::vector<Clock::duration> times(length / 10us);
  for (Clock::duration& time : times) {
    const Clock::time_point begin = Clock::now();
    {
      const hwtap::Region region("request", 50us);
      Clock::duration worked{};
      for (Clock::time_point last = begin; worked < 10us;) {
        const Clock::time_point now = Clock::now();
        if (now - last < 200ns) worked += now - last;
        last = now;
      }
    }
    time = Clock::now() - begin;
  }
  std::ranges::sort(times);
  std::printf("%f\n", std::chrono::duration<double, std::micro>(times[times.size() / 1000 * 999]).count());
}

void keep_switching(std::chrono::seconds length) {
  const auto yield_until = [end = Clock::now() + length] {
    while (Clock::now() < end) {
      const hwtap::Region region("turns", hwtap::Percentile{99});
      for (int turn = 0; turn < 20; ++turn) sched_yield();
    }
  };
  std::jthread other(yield_until);
  yield_until();
  other.join();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%ld\n", (usage.ru_nvcsw + usage.ru_nivcsw) / length.count());
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string_view kind = argv[1];
  const std::chrono::seconds length(std::strtol(argv[2], nullptr, 10));
  if (kind == "requests") return serve_requests(length), 0;
  if (kind == "switches") return keep_switching(length), 0;
  for (int step = 0; step < length / 100ms; ++step) {
    std::this_thread::sleep_for(100ms);
    hwtap::mark("step", Clock::now() - 1ms, Clock::now());
  }
}

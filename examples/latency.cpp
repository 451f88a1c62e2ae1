// A latency benchmark that marks its slow requests, for hwtap to explain:
//
//   hwtap run -- latency --disturb
//
// With --disturb, a second thread now and then changes the process's mappings, so that the kernel interrupts
// the first one's CPU to flush its TLB.
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <hwtap/hwtap.hpp>
#include <thread>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

void move_to(int cpu) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
}

void serve_request() {
  volatile unsigned state = 1;
  for (int i = 0; i < 300'000; ++i) state = state * 1664525 + 1013904223;
}

void disturb(int cpu, const std::atomic<bool>& done) {
  move_to(cpu);
  auto* page =
      static_cast<char*>(mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (; !done; std::this_thread::sleep_for(150ms)) {
    for (const auto until = Clock::now() + 40ms; Clock::now() < until;) {
      *page = 1;
      mprotect(page, 1, PROT_READ);
      mprotect(page, 1, PROT_READ | PROT_WRITE);
    }
  }
}

Clock::duration usual_time() {
  const hwtap::Region region("warm up");
  std::vector<Clock::duration> times(101);
  for (Clock::duration& time : times) {
    const auto begin = Clock::now();
    serve_request();
    time = Clock::now() - begin;
  }
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

}  // namespace

int main(int argc, char** argv) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
  }
  move_to(cpus.back());
  const Clock::duration limit = usual_time() * 3 / 2;
  std::atomic<bool> done = false;
  std::thread disturber;
  if (argc > 1 && std::string(argv[1]) == "--disturb")
    disturber = std::thread(disturb, cpus.front(), std::cref(done));

  int requests = 0;
  int slow = 0;
  for (const auto until = Clock::now() + 3s; Clock::now() < until; ++requests) {
    const hwtap::Region region("request");
    const auto begin = Clock::now();
    serve_request();
    if (const auto end = Clock::now(); end - begin > limit) {
      hwtap::mark("slow request", begin, end);
      ++slow;
    }
  }
  done = true;
  if (disturber.joinable()) disturber.join();
  std::printf("%d of %d requests were slow\n", slow, requests);
}

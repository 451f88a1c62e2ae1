// A latency benchmark whose slow requests hwtap explains:
//
//   hwtap run -- latency --disturb
//
// With --disturb, a second thread now and then holds a lock that the requests need.
#include <pthread.h>
#include <sched.h>

#include <algorithm>
#include <cstdio>
#include <hwtap/hwtap.hpp>
#include <mutex>
#include <thread>

namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

std::mutex table_lock;

void move_to(int cpu) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  sched_setaffinity(0, sizeof one, &one);
}

void compute(int steps) {
  volatile unsigned state = 1;
  for (int i = 0; i < steps; ++i) state = state * 1664525 + 1013904223;
}

void serve_request() {
  compute(50'000);
  const std::scoped_lock lock(table_lock);
}

void rebuild_table(const std::stop_token& stop, int cpu) {
  pthread_setname_np(pthread_self(), "rebuilder");
  move_to(cpu);
  for (; !stop.stop_requested(); std::this_thread::sleep_for(50ms)) {
    const std::scoped_lock lock(table_lock);
    compute(3'000'000);
  }
}

Clock::duration usual_time() {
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
  const Clock::duration limit = 4 * usual_time();
  std::jthread rebuilder;
  if (argc > 1 && std::string(argv[1]) == "--disturb") rebuilder = std::jthread(rebuild_table, cpus.front());

  int requests = 0;
  for (const auto until = Clock::now() + 2s; Clock::now() < until; ++requests) {
    const hwtap::Region region("request", limit);
    serve_request();
  }
  std::printf("%d requests were served\n", requests);
}

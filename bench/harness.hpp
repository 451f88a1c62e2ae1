// What the benchmarks share. Each measures hwtap and its floor in turns, and reports the ratio.
#pragma once

#include <benchmark/benchmark.h>

#include "shm/clock.hpp"
#include "tests/support/process.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::bench {

using Series = std::vector<double>;

double quantile(Series values, double share);
inline double median(Series values) { return quantile(std::move(values), 0.5); }

template <class Body>
double nanoseconds_each(Body body) {
  constexpr int kCalls = 200'000;
  const std::int64_t start_ns = shm::monotonic_ns();
  for (int i = 0; i < kCalls; ++i) body();
  return static_cast<double>(shm::monotonic_ns() - start_ns) / kCalls;
}

// Sets the counters `hwtap_UNIT` and `floor_UNIT` (medians), and `ratio` with its quartiles, over the pairs.
void report(benchmark::State& state, const std::string& unit, const Series& ours, const Series& floors);

// The same, of a program that prints our figure and the floor's in turns.
void report_output(benchmark::State& state, const std::string& unit, const test::Words& words);

// The first and the last CPU that this process may use.
std::pair<int, int> two_cpus();
void pin(int cpu);

// Of all a process's threads.
std::int64_t cpu_time_ns(pid_t process);

// The real hwtapd, ready.
class Engine {
 public:
  explicit Engine(const test::Words& options, const std::string& config = "",
                  const std::function<void()>& prepare = {});

  const std::string& segment() const { return segment_; }
  pid_t pid() const { return process_.pid(); }

 private:
  test::Scratch scratch_{"/dev/shm"};
  std::string segment_ = scratch_ / "segment";
  test::Process process_;
};

}  // namespace hwtap::bench

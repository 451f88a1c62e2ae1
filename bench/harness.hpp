// What the benchmarks share. Each measures hwtap and its floor in turns, and reports the ratio.
#pragma once

#include <benchmark/benchmark.h>

#include <hwtap/hwtap.hpp>

#include "shm/clock.hpp"
#include "tests/support/process.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::bench {

using Series = std::vector<double>;

double quantile(Series values, double share);
inline double median(Series values) { return quantile(std::move(values), 0.5); }

template <class Body>
double nanoseconds_each(Body body, int calls = 200'000) {
  const std::int64_t start_ns = monotonic_ns();
  for (int i = 0; i < calls; ++i) body();
  return static_cast<double>(monotonic_ns() - start_ns) / calls;
}

// Sets the counters `hwtap_UNIT` and `floor_UNIT` (medians), and `ratio` with its quartiles, over the pairs.
void report(benchmark::State& state, const std::string& unit, const Series& ours, const Series& floors);

struct Contestant {
  std::string name;
  std::function<double()> measure;
};

// Measures each in turn, and prints a table. The first is the floor and the second hwtap. Sets `NAME_UNIT`,
// and `NAME_to_floor` and `NAME_to_hwtap` with their quartiles.
void contest(benchmark::State& state, const std::string& unit, const std::vector<Contestant>& contestants);

// The same as report(), of a program that prints our figure and the floor's in turns.
void report_output(benchmark::State& state, const std::string& unit, const test::Words& words);

// The first and the last CPU that this process may use.
std::pair<int, int> two_cpus();
void pin(int cpu);

// Undoes an earlier benchmark's pin(), which the programs that this thread starts would inherit.
void unpin();

// Of all a process's threads.
std::int64_t cpu_time_ns(pid_t process);

// Of the children that this process has waited for, and of theirs.
double childrens_cpu_seconds();

// A row of its /proc/PID/status, such as VmHWM.
double status_mib(pid_t process, const std::string& row);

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

// It spins on the first CPU. Its one metric is bar.first, a register in /dev/shm; or `fields` are the
// section's own.
class SpinningEngine : test::Scratch, public Engine {
 public:
  explicit SpinningEngine(const std::string& period,
                          const std::string& fields = "registers = [{name = 'first', offset = 0}]");
};

}  // namespace hwtap::bench

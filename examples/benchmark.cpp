// A Google Benchmark with hwtap's counters. With hwtapd running: benchmark [PATTERN...]
#include <hwtap/benchmark.hpp>

namespace {

std::vector<std::string> patterns{"vmstat.pgfault", "cpu.procs_running"};

void fill_new_memory(benchmark::State& state) {
  const hwtap::BenchmarkCounters counters(state, patterns);
  while (state.KeepRunning()) {
    std::vector<char> memory(64 << 20, 1);
    benchmark::DoNotOptimize(memory.data());
  }
}
BENCHMARK(fill_new_memory);

// Now and then the vector has to move to new memory.
void grow_a_vector(benchmark::State& state) {
  const hwtap::BenchmarkLatency latency(state, std::chrono::microseconds(200));
  std::vector<char> text;
  while (state.KeepRunning()) {
    const hwtap::Region timed = latency.iteration();
    text.insert(text.end(), 1000, 'x');
  }
}
BENCHMARK(grow_a_vector)->Iterations(10'000);

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc > 1) patterns.assign(argv + 1, argv + argc);
  benchmark::RunSpecifiedBenchmarks();
}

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

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (argc > 1) patterns.assign(argv + 1, argv + argc);
  benchmark::RunSpecifiedBenchmarks();
}

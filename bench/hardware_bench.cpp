// The hardware description, beside finding it out again.
#include <hwloc.h>
#include <papi.h>
#include <sys/wait.h>

#include <hwtap/hwtap.hpp>

#include "harness.hpp"

namespace hwtap::bench {
namespace {

// Each gives the time that it took to start, and then cleans up.
using Start = std::function<double()>;

double microseconds_since(std::int64_t start_ns) {
  return static_cast<double>(monotonic_ns() - start_ns) / 1e3;
}

double load_hwloc() {
  hwloc_topology_t topology = nullptr;
  const std::int64_t start_ns = monotonic_ns();
  if (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0) std::abort();
  const double elapsed = microseconds_since(start_ns);
  hwloc_topology_destroy(topology);
  return elapsed;
}

double start_papi() {
  const std::int64_t start_ns = monotonic_ns();
  if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT) std::abort();
  const double elapsed = microseconds_since(start_ns);
  PAPI_shutdown();
  return elapsed;
}

// The median of some calls in a new process. The first call also pays for the page faults of its code.
double in_a_child(const Start& start, int calls) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) std::abort();
  const Descriptor from(ends[0]);
  const Descriptor to(ends[1]);
  double elapsed = 0;
  if (fork() == 0) {
    Series all(calls);
    std::ranges::generate(all, start);
    elapsed = median(all);
    _exit(write(to.get(), &elapsed, sizeof elapsed) < 0);
  }
  if (read(from.get(), &elapsed, sizeof elapsed) < 0) std::abort();
  wait(nullptr);
  return elapsed;
}

void open_and_describe_the_hardware(benchmark::State& state, const Start& peer, int calls) {
  const Engine engine({});
  const auto describe = [&] {
    const std::int64_t start_ns = monotonic_ns();
    const Reader reader(engine.segment());
    benchmark::DoNotOptimize(reader.hardware());
    return microseconds_since(start_ns);
  };
  Series ours;
  Series peers;
  while (state.KeepRunning()) {
    ours.push_back(in_a_child(describe, calls));
    peers.push_back(in_a_child(peer, calls));
  }
  report(state, "us", ours, peers);
}
BENCHMARK_CAPTURE(open_and_describe_the_hardware, hwloc, load_hwloc, 31)->Iterations(15);
BENCHMARK_CAPTURE(open_and_describe_the_hardware, papi, start_papi, 31)->Iterations(15);
BENCHMARK_CAPTURE(open_and_describe_the_hardware, hwloc_first_call, load_hwloc, 1)->Iterations(31);
BENCHMARK_CAPTURE(open_and_describe_the_hardware, papi_first_call, start_papi, 1)->Iterations(31);

// Floor: the same on an empty tree.
void ready_on_the_capture_of_128_cpus(benchmark::State& state) {
  const std::string name = "hwloc-128arm-2pa2n8cluster4co";
  const test::Scratch scratch;
  if (test::run({"tar", "-C", scratch.path(), "-xzf", test::data_path("machines/" + name + ".tar.gz")})
          .status != 0) {
    return state.SkipWithError("the capture is not there");
  }
  scratch.write("empty/proc/version", "");
  const auto ready_ms = [](const std::string& root) {
    const std::int64_t start_ns = monotonic_ns();
    const Engine engine({"--root", root});
    return static_cast<double>(monotonic_ns() - start_ns) / 1e6;
  };
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    ours.push_back(ready_ms(scratch / name));
    floors.push_back(ready_ms(scratch / "empty"));
  }
  report(state, "ms", ours, floors);
}
BENCHMARK(ready_on_the_capture_of_128_cpus)->Iterations(9)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hwtap::bench

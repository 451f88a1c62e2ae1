// The hardware description, beside finding it out again.
#include <hwloc.h>
#include <papi.h>
#include <sys/wait.h>

#include <hwtap/hwtap.hpp>

#include "harness.hpp"

namespace hwtap::bench {
namespace {

// PAPI starts only once, so each turn is a new process. With `warm`, the body runs once before it is timed.
double microseconds_in_a_child(const std::function<void()>& body, bool warm) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) std::abort();
  const Descriptor from(ends[0]);
  const Descriptor to(ends[1]);
  double elapsed = 0;
  if (fork() == 0) {
    if (warm) body();
    const std::int64_t start_ns = shm::monotonic_ns();
    body();
    elapsed = static_cast<double>(shm::monotonic_ns() - start_ns) / 1e3;
    _exit(write(to.get(), &elapsed, sizeof elapsed) < 0);
  }
  if (read(from.get(), &elapsed, sizeof elapsed) < 0) std::abort();
  wait(nullptr);
  return elapsed;
}

void load_hwloc() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0 || hwloc_topology_load(topology) != 0) std::abort();
  hwloc_topology_destroy(topology);
}

void start_papi() {
  if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT) std::abort();
  PAPI_shutdown();
}

void open_and_describe_the_hardware(benchmark::State& state, void (*peer)(), bool warm) {
  const Engine engine({});
  Series ours;
  Series peers;
  while (state.KeepRunning()) {
    ours.push_back(microseconds_in_a_child(
        [&] {
          const Reader reader(engine.segment());
          benchmark::DoNotOptimize(reader.hardware());
        },
        warm));
    peers.push_back(microseconds_in_a_child(peer, warm));
  }
  report(state, "us", ours, peers);
}
BENCHMARK_CAPTURE(open_and_describe_the_hardware, hwloc, load_hwloc, true)->Iterations(31);
BENCHMARK_CAPTURE(open_and_describe_the_hardware, papi, start_papi, true)->Iterations(31);
BENCHMARK_CAPTURE(open_and_describe_the_hardware, hwloc_first_call, load_hwloc, false)->Iterations(31);
BENCHMARK_CAPTURE(open_and_describe_the_hardware, papi_first_call, start_papi, false)->Iterations(31);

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
    const std::int64_t start_ns = shm::monotonic_ns();
    const Engine engine({"--root", root});
    return static_cast<double>(shm::monotonic_ns() - start_ns) / 1e6;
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

// Reads through PAPI and from Python.
#include "harness.hpp"
#include "shm/segment_writer.hpp"

namespace hwtap::bench {
namespace {

test::Words python(const std::string& segment, const std::string& program) {
  return {"env",
          "HWTAP_SEGMENT=" + segment,
          std::string("PYTHONPATH=") + BUILD_DIR + "/python",
          PYTHON,
          "-c",
          "import hwtap, time, timeit\n" + program};
}

// Floor: an event whose callback does nothing.
void read_through_papi(benchmark::State& state) {
  const Engine engine({});
  report_output(state, "ns",
                {"env", "HWTAP_SEGMENT=" + engine.segment(),
                 std::string("LD_PRELOAD=") + BUILD_DIR + "/lib/libhwtap_papi.so",
                 BUILD_DIR + std::string("/bench/papi_reads")});
}
BENCHMARK(read_through_papi)->Iterations(1);

// Floor: time.monotonic().
void read_from_python(benchmark::State& state) {
  const Engine engine({});
  report_output(state, "ns", python(engine.segment(), R"(
metric = hwtap.Reader().find('cpu.ctxt')
for _ in range(21):
    print(*(timeit.timeit(call, number=100_000, globals=globals()) * 1e4 for call in ('metric.read()', 'time.monotonic()')))
)"));
}
BENCHMARK(read_from_python)->Iterations(1);

// Floor: copying the arrays.
void take_a_million_samples_into_numpy(benchmark::State& state) {
  constexpr std::uint32_t kSamples = 1 << 20;
  const test::Scratch scratch("/dev/shm");
  shm::SegmentWriter writer({.path = scratch / "segment", .capacity_bytes = 128 << 20});
  const shm::RingWriter ring = writer.add_group({"g", std::chrono::microseconds(1), {{"t.a"}}}, kSamples);
  writer.keep_alive_until(shm::kNeverExpires);
  writer.reveal();
  const std::array<shm::Cause, 8> causes{};
  for (std::uint64_t i = 1; i <= kSamples; ++i) ring.publish({1, 2, shm::kNeverExpires}, {&i, 1}, causes);
  report_output(state, "ms", python(scratch / "segment", R"(
metric = hwtap.Reader().find("t.a")
kept = metric.history()
assert len(kept) == 2**20
for _ in range(11):
    print(*(timeit.timeit(call, number=1) * 1e3 for call in (metric.history, lambda: [one.copy() for one in vars(kept).values()]))))"));
}
BENCHMARK(take_a_million_samples_into_numpy)->Iterations(1);

}  // namespace
}  // namespace hwtap::bench

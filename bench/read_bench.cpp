// What a reader pays, and how soon it sees a sample.
#include <hwtap/hwtap.hpp>
#include <thread>

#include "harness.hpp"
#include "tests/support/written_segment.hpp"

namespace hwtap::bench {
namespace {

constexpr auto acquire = std::memory_order_acquire;
constexpr auto relaxed = std::memory_order_relaxed;
constexpr auto release = std::memory_order_release;

// The least that a ring of seqlocks can be: no handle, no status, no scale.
struct BareRing {
  struct alignas(64) Slot {
    shm::Word guard;
    shm::Word value;
  };

  alignas(128) shm::Word head;
  alignas(128) std::array<Slot, 8> slots;

  void publish(std::uint64_t value) {
    const std::uint64_t sample = head.load(relaxed) + 1;
    Slot& slot = slots[sample % slots.size()];
    slot.guard.store(2 * sample - 1, relaxed);
    std::atomic_thread_fence(release);
    slot.value.store(value, relaxed);
    slot.guard.store(2 * sample, release);
    head.store(sample, release);
  }

  [[gnu::always_inline]] std::uint64_t read() const {
    for (;;) {
      const Slot& slot = slots[head.load(acquire) % slots.size()];
      const std::uint64_t before = slot.guard.load(acquire);
      const std::uint64_t value = slot.value.load(relaxed);
      std::atomic_thread_fence(acquire);
      if (before % 2 == 0 && slot.guard.load(relaxed) == before) return value;
    }
  }
};

// Floor: a bare seqlock read, and libc's coarse clock.
void read_latest_value(benchmark::State& state) {
  const auto [engine_cpu, our_cpu] = two_cpus();
  const Engine engine({"--cpu", std::to_string(engine_cpu)});
  pin(our_cpu);
  const Reader reader(engine.segment());
  const Metric metric = reader.find("net.rx_bytes{device=lo}");
  BareRing bare{};
  bare.publish(1);
  Series ours;
  Series floors;
  hwtap_status worst = HWTAP_OK;
  while (state.KeepRunning()) {
    ours.push_back(nanoseconds_each([&] {
      hwtap_value value;
      worst |= hwtap_read(reader.get(), metric, &value);
      benchmark::DoNotOptimize(value.value);
    }));
    floors.push_back(nanoseconds_each([&] {
      timespec now;
      clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
      benchmark::DoNotOptimize(now.tv_nsec);
      benchmark::DoNotOptimize(bare.read());
    }));
  }
  if (worst != HWTAP_OK) return state.SkipWithError("some reads were not HWTAP_OK");
  report(state, "ns", ours, floors);
}
BENCHMARK(read_latest_value)->Iterations(301)->Unit(benchmark::kMillisecond);

// The median time from a writer's clock reading, which it publishes, to that of a reader which has seen it.
template <class Publish, class Read>
double median_delay(Publish publish, Read read) {
  constexpr std::int64_t kGapNs = 5'000;
  std::atomic<bool> done = false;
  std::thread writer([&] {
    pin(two_cpus().first);
    for (std::int64_t next_ns = 0; !done.load(relaxed);) {
      if (const std::int64_t now_ns = shm::monotonic_ns(); now_ns >= next_ns) {
        publish(now_ns);
        next_ns = now_ns + kGapNs;
      }
    }
  });
  Series delays(2'000);
  std::int64_t last = read();
  for (double& delay : delays) {
    std::int64_t seen = last;
    while (seen == last) seen = read();
    delay = static_cast<double>(shm::monotonic_ns() - seen);
    last = seen;
  }
  done = true;
  writer.join();
  return median(delays);
}

// Floor: the same through a bare seqlock.
void publish_to_spinning_reader(benchmark::State& state) {
  if (two_cpus().first == two_cpus().second) return state.SkipWithError("this needs two CPUs");
  pin(two_cpus().second);
  const test::Scratch scratch("/dev/shm");
  const test::WrittenSegment segment(scratch / "segment");
  const Reader reader(scratch / "segment");
  const Metric metric = reader.find("t.a");
  BareRing bare{};
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    ours.push_back(median_delay([&](std::int64_t now_ns) { segment.publish(now_ns); },
                                [&] { return static_cast<std::int64_t>(reader.read(metric).raw); }));
    floors.push_back(median_delay([&](std::int64_t now_ns) { bare.publish(now_ns); },
                                  [&] { return static_cast<std::int64_t>(bare.read()); }));
  }
  report(state, "ns", ours, floors);
}
BENCHMARK(publish_to_spinning_reader)->Iterations(51)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hwtap::bench

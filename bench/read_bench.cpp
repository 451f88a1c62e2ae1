// What a reader pays, and how soon it sees a sample.
#include <csignal>
#include <thread>

#include "bare_ring.hpp"
#include "harness.hpp"
#include "tests/support/written_segment.hpp"

extern "C" bool read_from_c(const hwtap_reader* reader, hwtap_metric metric, int times);

namespace hwtap::bench {
namespace {

// Floor: a bare seqlock read, and libc's coarse clock. `call` is the library's function, without the macro.
void read_latest_value(benchmark::State& state) {
  const auto [engine_cpu, our_cpu] = two_cpus();
  const Engine engine({"--cpu", std::to_string(engine_cpu)});
  pin(our_cpu);
  const Reader reader(engine.segment());
  const Metric metric = reader.find("net.rx_bytes{device=lo}");
  BareRing bare{};
  bare.publish(1);
  bool all_good = true;
  const auto from_cpp = [&] {
    const Value value = reader.read(metric);
    if (!value) all_good = false;
    benchmark::DoNotOptimize(value.value);
  };

  const auto as_a_call = [&] {
    hwtap_value value;
    // NOLINTNEXTLINE(readability-redundant-parentheses): they keep the macro out
    if ((hwtap_read)(reader.get(), metric, &value) != HWTAP_OK) all_good = false;
    benchmark::DoNotOptimize(value.value);
  };
  contest(state, "ns",
          {{"floor", [&] { return nanoseconds_each([&] { bare.read_with_clock(); }); }},
           {"cpp", [&] { return nanoseconds_each(from_cpp); }},
           {"c",
            [&] {
              return nanoseconds_each([&] { all_good &= read_from_c(reader.get(), metric, 1000); }, 200) /
                     1000;
            }},
           {"call", [&] { return nanoseconds_each(as_a_call); }}});
  if (!all_good) state.SkipWithError("some reads were not HWTAP_OK");
}
BENCHMARK(read_latest_value)->Iterations(301)->Unit(benchmark::kMillisecond);

// At moments that drift through the period. Floor: half a period.
void age_of_a_value(benchmark::State& state, std::chrono::microseconds period) {
  const Engine engine(
      {"--period", std::to_string(period.count()) + "us", "--cpu", std::to_string(two_cpus().first)});
  pin(two_cpus().second);
  const Reader reader(engine.segment());
  const Metric metric = reader.find("cpu.ctxt");
  Series ages_ms;
  while (state.KeepRunning()) {
    std::this_thread::sleep_for(period * 0.0618);
    const std::int64_t now_ns = monotonic_ns();
    ages_ms.push_back(static_cast<double>(now_ns - reader.read(metric).time_ns) / 1e6);
  }
  state.counters["median_ms"] = median(ages_ms);
  state.counters["p99_ms"] = quantile(ages_ms, 0.99);
  state.counters["oldest_ms"] = quantile(ages_ms, 1);
}
BENCHMARK_CAPTURE(age_of_a_value, 1ms, std::chrono::milliseconds(1))->Iterations(30'000);
BENCHMARK_CAPTURE(age_of_a_value, 100ms, std::chrono::milliseconds(100))->Iterations(1'000);

// Floor: a bare seqlock copy of 64 words, one atomic load each, with no clock. `memcpy` is the same in one
// copy.
void read_64_metrics(benchmark::State& state) {
  constexpr std::size_t kCount = 64;
  const Engine engine({"--sources", "vmstat", "--cpu", std::to_string(two_cpus().first)});
  pin(two_cpus().second);
  const Reader reader(engine.segment());
  std::vector<Metric> metrics = reader.list("vmstat.*");
  metrics.resize(kCount);
  const hwtap_set* set = reader.prepare_set(metrics);
  const hwtap_set* scattered = reader.prepare_set({metrics.rbegin(), metrics.rend()});
  alignas(64) std::array<shm::Word, kCount + 1> bare{};
  alignas(64) std::array<std::uint64_t, kCount> raws{};
  alignas(64) std::array<double, kCount> values{};
  std::array<hwtap_value, kCount> whole{};
  const auto floor = [&](auto copy) {
    return nanoseconds_each(
        [&] {
          const std::uint64_t before = bare[0].load(acquire);
          copy();
          std::atomic_thread_fence(acquire);
          benchmark::DoNotOptimize(bare[0].load(relaxed) == before);
          benchmark::DoNotOptimize(raws);
        },
        50'000);
  };
  const auto word_by_word = [&] {
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kCount; ++i) raws[i] = bare[i + 1].load(relaxed);
  };
  const auto at_once = [&] { std::memcpy(raws.data(), static_cast<const void*>(&bare[1]), sizeof raws); };
  hwtap_status worst = HWTAP_OK;
  const auto ours = [&](const hwtap_set* which, double* scaled, std::uint64_t* raw) {
    return nanoseconds_each([&] { worst |= hwtap_read_set(which, scaled, raw, nullptr, nullptr); }, 50'000);
  };
  const auto as_a_group = [&] {
    worst |= hwtap_read_group(reader.get(), metrics.data(), kCount, whole.data(), nullptr);
  };
  contest(state, "ns",
          {{"floor", [&] { return floor(word_by_word); }},
           {"raw", [&] { return ours(set, nullptr, raws.data()); }},
           {"raw_scattered", [&] { return ours(scattered, nullptr, raws.data()); }},
           {"doubles", [&] { return ours(set, values.data(), nullptr); }},
           {"doubles_scattered", [&] { return ours(scattered, values.data(), nullptr); }},
           {"read_group", [&] { return nanoseconds_each(as_a_group, 5'000); }},
           {"memcpy", [&] { return floor(at_once); }}});
  if (worst != HWTAP_OK) state.SkipWithError("some reads were not HWTAP_OK");
}
BENCHMARK(read_64_metrics)->Iterations(201)->Unit(benchmark::kMillisecond);

// Of single reads, each between two readings of the clock, whose cost is included.
template <class Read>
double slow_read_ns(Read read) {
  Series times(500'000);
  for (double& time : times) {
    const std::int64_t start_ns = monotonic_ns();
    read();
    time = static_cast<double>(monotonic_ns() - start_ns);
  }
  return quantile(std::move(times), 0.999);
}

// Floor: a bare seqlock, which a thread writes as often.
void read_p999_beside_a_writer_at_1mhz(benchmark::State& state) {
  if (two_cpus().first == two_cpus().second) return state.SkipWithError("this needs two CPUs");
  pin(two_cpus().second);
  const SpinningEngine engine("1us");
  const Reader reader(engine.segment());
  const Metric metric = reader.find("bar.first");
  bool all_good = true;
  const auto floor = [&] {
    kill(engine.pid(), SIGSTOP);
    BareRing bare{};
    const std::jthread writer([&](const std::stop_token& stop) {
      pin(two_cpus().first);
      for (std::int64_t last_us = 0; !stop.stop_requested();) {
        if (const std::int64_t now_us = monotonic_ns() / 1000; now_us != last_us)
          bare.publish(last_us = now_us);
      }
    });
    while (bare.read() == 0) std::this_thread::yield();
    return slow_read_ns([&] { bare.read_with_clock(); });
  };
  const auto ours = [&] {
    kill(engine.pid(), SIGCONT);
    std::this_thread::sleep_for(std::chrono::milliseconds(30));
    return slow_read_ns([&] { all_good &= reader.read(metric).status == HWTAP_OK; });
  };
  contest(state, "ns", {{"floor", floor}, {"hwtap", ours}});
  if (!all_good) state.SkipWithError("some reads were not HWTAP_OK");
}
BENCHMARK(read_p999_beside_a_writer_at_1mhz)->Iterations(31)->Unit(benchmark::kMillisecond);

// The median time from a writer's clock reading, which it publishes, to that of a reader which has seen it.
template <class Publish, class Read>
double median_delay(Publish publish, Read read) {
  constexpr std::int64_t kGapNs = 5'000;
  std::atomic<bool> done = false;
  std::thread writer([&] {
    pin(two_cpus().first);
    for (std::int64_t next_ns = 0; !done.load(relaxed);) {
      if (const std::int64_t now_ns = monotonic_ns(); now_ns >= next_ns) {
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
    delay = static_cast<double>(monotonic_ns() - seen);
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

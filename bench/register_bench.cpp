// Mapped registers, and layouts loaded at run time.
#include <endian.h>

#include <csignal>
#include <hwtap/hwtap.hpp>
#include <thread>

#include "engine/config/input.hpp"
#include "harness.hpp"
#include "shm/segment_reader.hpp"
#include "tests/support/headers.hpp"

namespace hwtap::bench {
namespace {

using namespace std::chrono_literals;
using Dwords = const volatile std::uint32_t*;

constexpr auto kTurn = 300ms;

// The percentage of its deadlines that a loop misses when all it does is read the clock.
double empty_loop_misses(std::int64_t period_ns) {
  double percent = 0;
  std::thread([&] {
    pin(two_cpus().first);
    const std::int64_t start_ns = monotonic_ns();
    const std::int64_t ticks = kTurn / 1ns / period_ns;
    std::int64_t kept = 0;
    for (std::int64_t due = 0; due < ticks;) {
      const std::int64_t now_ns = monotonic_ns() - start_ns;
      if (now_ns < due * period_ns) continue;
      ++kept;
      if (++due * period_ns <= now_ns) due = now_ns / period_ns + 1;
    }
    percent = 100 - 100 * static_cast<double>(kept) / static_cast<double>(ticks);
  }).join();
  return percent;
}

// From each deadline to the start of its read, over the samples that a stopped engine has left in its ring.
double median_lateness_ns(const std::string& segment, std::int64_t period_ns) {
  shm::SegmentReader reader(segment, std::nullopt);
  std::optional<shm::MappedGroup> group = reader.next_group();
  while (group && group->group.period != period_ns * 1ns) group = reader.next_group();
  const shm::RingView ring = group.value().ring;
  Series delays;
  for (std::uint64_t head = ring.head(), sample = ring.oldest(head); sample <= head; ++sample) {
    std::int64_t begin_ns = 0;
    if (ring.read(sample, [&](shm::Slot slot) { begin_ns = slot.begin_ns(); }))
      delays.push_back(static_cast<double>((begin_ns + reader.clock_offset_ns()) % period_ns));
  }
  return median(delays);
}

void spin(benchmark::State& state, const Engine& engine, const char* pattern) {
  pin(two_cpus().second);
  const Reader reader(engine.segment());
  const Metric metric = reader.find(pattern);
  const std::int64_t period_ns = reader.describe(metric).period_ns;
  Series ours;
  Series floors;
  Series gaps;
  Series lateness;
  while (state.KeepRunning()) {
    kill(engine.pid(), SIGCONT);
    std::this_thread::sleep_for(50ms);
    const Value first = reader.read(metric);
    std::this_thread::sleep_for(kTurn);
    const Value last = reader.read(metric);
    kill(engine.pid(), SIGSTOP);
    ours.push_back(100 - 100 * static_cast<double>((last.sequence - first.sequence) * period_ns) /
                             static_cast<double>(last.time_ns - first.time_ns));
    floors.push_back(empty_loop_misses(period_ns));
    gaps.push_back(ours.back() - floors.back());
    lateness.push_back(median_lateness_ns(engine.segment(), period_ns));
  }
  state.counters["hwtap_missed_percent"] = median(ours);
  state.counters["floor_missed_percent"] = median(floors);
  state.counters["points_more"] = median(gaps);
  state.counters["points_p25"] = quantile(gaps, 0.25);
  state.counters["points_p75"] = quantile(gaps, 0.75);
  state.counters["lateness_ns"] = median(lateness);
}

void arbel_counters_at_1us(benchmark::State& state) {
  spin(state, SpinningEngine("1us", "struct = 'arbelprm_performance_counters_st'"), "bar.sqpc_access_cnt");
}
void one_register_at_250ns(benchmark::State& state) { spin(state, SpinningEngine("250ns"), "bar.first"); }
void kernel_source_at_1us(benchmark::State& state) {
  spin(state,
       Engine({"--sources", "kernel", "--cpu", std::to_string(two_cpus().first)},
              "wait = 'spin'\n[source.kernel]\nperiod = '1us'"),
       "kernel.switches{cpu=0}");
}
BENCHMARK(kernel_source_at_1us)->Iterations(15)->Unit(benchmark::kMillisecond);
BENCHMARK(arbel_counters_at_1us)->Iterations(31)->Unit(benchmark::kMillisecond);
BENCHMARK(one_register_at_250ns)->Iterations(31)->Unit(benchmark::kMillisecond);

[[gnu::noinline]] void arbel_by_hand(Dwords in, std::uint64_t* out) {
#pragma GCC unroll 9
  for (const int dword : {0, 1, 4, 5, 8, 9, 12, 13, 14}) *out++ = be32toh(in[dword]);
}

// With the same second look at each high half.
[[gnu::noinline]] void ethernet_by_hand(Dwords in, std::uint64_t* out) {
#pragma GCC unroll 19
  for (int i = 0; i < 19; ++i) {
    std::uint32_t high = 0;
    std::uint32_t low = 0;
    do {
      high = in[2 * i];
      low = in[2 * i + 1];
    } while (in[2 * i] != high);
    out[i] = std::uint64_t{be32toh(high)} << 32 | be32toh(low);
  }
}

[[gnu::noinline]] void infiniband_by_hand(Dwords in, std::uint64_t* out) {
  std::uint32_t dword = be32toh(in[0]);
  out[0] = dword >> 16;
  out[1] = dword >> 8 & 0xff;
  out[2] = dword & 0xff;
  dword = be32toh(in[1]);
  out[3] = dword >> 16;
  out[4] = dword & 0xffff;
  dword = be32toh(in[2]);
  out[5] = dword >> 16;
  out[6] = dword & 0xffff;
  dword = be32toh(in[3]);
  out[7] = dword >> 24;
  out[8] = dword >> 16 & 0xff;
  out[9] = dword & 0xff;
  out[10] = be32toh(in[4]) & 0xffff;
  out[11] = be32toh(in[9]);
}

// Floor: the same loads and shifts, written by hand.
template <void (*ByHand)(Dwords, std::uint64_t*)>
void decode(benchmark::State& state, const char* type) {
  pin(two_cpus().second);
  const engine::prm::Layout layout = engine::prm::layout_of(engine::prm::builtin_types(), type);
  engine::RegisterReader reader(layout.registers());
  std::vector<std::uint32_t> dwords(64);
  for (std::uint32_t i = 0; i < dwords.size(); ++i) dwords[i] = (i + 1) * 0x9e3779b9;
  std::vector<std::uint64_t> values(layout.values.size());
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    ours.push_back(nanoseconds_each([&] { reader.read(reinterpret_cast<const std::byte*>(dwords.data())); }));
    floors.push_back(nanoseconds_each([&] { ByHand(dwords.data(), values.data()); }));
  }
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (reader.value(i) != values[i]) return state.SkipWithError("the two ways disagree");
  }
  report(state, "ns", ours, floors);
}

void decode_nine_dwords(benchmark::State& state) {
  decode<arbel_by_hand>(state, "arbelprm_performance_counters_st");
}
void decode_nineteen_pairs(benchmark::State& state) {
  decode<ethernet_by_hand>(state, "eth_802_3_cntrs_grp_data_layout");
}
void decode_narrow_fields(benchmark::State& state) {
  decode<infiniband_by_hand>(state, "ib_port_cntrs_grp_data_layout");
}
BENCHMARK(decode_nine_dwords)->Iterations(201)->Unit(benchmark::kMillisecond);
BENCHMARK(decode_nineteen_pairs)->Iterations(201)->Unit(benchmark::kMillisecond);
BENCHMARK(decode_narrow_fields)->Iterations(201)->Unit(benchmark::kMillisecond);

// The time column is the figure: reading the header, and working out every struct in it.
void parse_all_of_mlx5_ifc(benchmark::State& state) {
  const std::vector<std::string> headers = test::mlx5_headers();
  if (headers.empty()) return state.SkipWithError("no linux-headers package is installed");
  state.SetLabel(headers.back());
  while (state.KeepRunning()) {
    const auto types = engine::load_types(headers.back());
    for (const auto& [name, type] : *types) benchmark::DoNotOptimize(engine::prm::flatten(*types, name));
    state.counters["types"] = static_cast<double>(types->size());
  }
}
BENCHMARK(parse_all_of_mlx5_ifc)->Iterations(20)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hwtap::bench

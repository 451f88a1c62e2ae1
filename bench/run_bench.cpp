// Regions, hwtap run, and recordings.
#include <fcntl.h>

#include <csignal>
#include <filesystem>
#include <hwtap/hwtap.hpp>
#include <random>
#include <thread>

#include "consumers/stream/files/recorder.hpp"
#include "consumers/stream/files/replay.hpp"
#include "harness.hpp"
#include "tests/support/script.hpp"

namespace hwtap::bench {
namespace {

using namespace std::chrono_literals;
using test::operator+;  // NOLINT(misc-unused-using-decls)

// Floor: the two readings of the clock.
void begin_and_end_a_region(benchmark::State& state) {
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    ours.push_back(nanoseconds_each([] { const Region region("exchange halos"); }));
    floors.push_back(nanoseconds_each([] {
      benchmark::DoNotOptimize(monotonic_ns());
      benchmark::DoNotOptimize(monotonic_ns());
    }));
  }
  report(state, "ns", ours, floors);
}
BENCHMARK(begin_and_end_a_region)->Iterations(31);

double milliseconds_of(const test::Words& words) {
  const std::int64_t start_ns = monotonic_ns();
  if (test::run(words).status != 0) std::abort();
  return static_cast<double>(monotonic_ns() - start_ns) / 1e6;
}

// Floor: the command alone.
void run_true_on_a_running_engine(benchmark::State& state, const test::Words& options) {
  unpin();
  const Engine engine(options);
  Series ours;
  Series floors;
  for (int turn = 0; state.KeepRunning(); ++turn) {
    std::this_thread::sleep_for(turn * 3700us);  // to meet every phase of the period
    ours.push_back(milliseconds_of({HWTAP, "run", "--segment", engine.segment(), "--", "true"}));
    floors.push_back(milliseconds_of({"true"}));
  }
  report(state, "ms", ours, floors);
  state.counters["worst_ms"] = quantile(ours, 1);
}
BENCHMARK_CAPTURE(run_true_on_a_running_engine, 100ms, {})->Iterations(27);
BENCHMARK_CAPTURE(run_true_on_a_running_engine, 10ms, {"--period", "10ms"})->Iterations(27);

struct Counter : stream::Sink {
  void sample(const model::Sample& sample) override {
    values += static_cast<double>(sample.raw.size());
    missed += static_cast<double>(sample.missed);
  }

  double values = 0;
  double missed = 0;
};

// This machine's own counters. Its tables are read more than once, to have enough.
void record_a_thousand_metrics_at_1_khz(benchmark::State& state) {
  constexpr double kSeconds = 5;
  std::string config;
  for (const char* name : {"a", "b", "c", "d"})
    config += std::string("[[file]]\nname = '") + name + "'\npath = '/proc/vmstat'\nkind = 'gauge'\n";
  const Engine engine({"--period", "1ms", "--sources", "cpu,memory,vmstat,net,disk,file"}, config);
  const test::Scratch scratch;
  while (state.KeepRunning()) {
    test::Process recorder({HWTAP, "record", "--segment", engine.segment(), "-o", scratch / "a"});
    std::this_thread::sleep_for(std::chrono::duration<double>(kSeconds));
    state.counters["percent_of_a_core"] = static_cast<double>(cpu_time_ns(recorder.pid())) / 1e7 / kSeconds;
    recorder.signal(SIGTERM);
    recorder.wait();
  }
  Counter counter;
  stream::replay(scratch / "a", counter);
  state.counters["values_a_second"] = counter.values / kSeconds;
  state.counters["missed"] = counter.missed;
  state.counters["bytes_a_value"] =
      static_cast<double>(std::filesystem::file_size(scratch / "a")) / counter.values;
}
BENCHMARK(record_a_thousand_metrics_at_1_khz)->Iterations(1);

// 200 metrics of noise at 1 kHz, which is the worst case for a page, and a region in each sample.
void write_noise(const std::string& path, int seconds) {
  stream::Recorder recorder(Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600)));
  test::Script script(recorder, 1);
  std::mt19937 random(1);
  for (int i = 0; i < 200; ++i)
    script.add(shm::Kind::gauge, "noise.n" + std::to_string(i), {}, "", 0,
               [&](double) { return random() % 1'000'000; });
  script.declare();
  script.start();
  recorder.name(0, "step");
  for (int ms = 0; ms < 1000 * seconds; ++ms) {
    script.sample(ms);
    script.mark(model::MarkKind::begin, 1, ms, ms);
    script.mark(model::MarkKind::end, 1, ms, ms + 0.5);
  }
  script.end(1000 * seconds);
  recorder.flush();
}

// Floor: a tenth as long.
void memory_for_a_recording_of_100_seconds(benchmark::State& state, const test::Words& words) {
  const test::Scratch scratch;
  const std::string output = words[0] == "report" ? scratch / "page" : "/dev/null";
  const auto peak_mib = [&](int seconds) {
    write_noise(scratch / "a", seconds);
    return std::stod(test::run(test::Words{"/usr/bin/time", "-f", "%M", HWTAP} + words +
                               test::Words{scratch / "a", "-o", output})
                         .err) /
           1024;
  };
  while (state.KeepRunning()) {
    const double floor = peak_mib(10);
    report(state, "mib", {peak_mib(100)}, {floor});
  }
  if (words[0] == "report")
    state.counters["page_mb"] = static_cast<double>(std::filesystem::file_size(output)) / 1e6;
}
BENCHMARK_CAPTURE(memory_for_a_recording_of_100_seconds, csv, {"export", "--csv"})->Iterations(1);
BENCHMARK_CAPTURE(memory_for_a_recording_of_100_seconds, perfetto, {"export", "--perfetto"})->Iterations(1);
BENCHMARK_CAPTURE(memory_for_a_recording_of_100_seconds, report, {"report"})->Iterations(1);

}  // namespace
}  // namespace hwtap::bench

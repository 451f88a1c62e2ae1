// What it costs to explain slow marks: the kernel's counters, its timeline, and the marks themselves.
#include <fcntl.h>

#include <charconv>
#include <cmath>
#include <csignal>
#include <thread>

#include "engine/bpf/timeline_hooks.hpp"
#include "engine/probe/discovery_context.hpp"
#include "engine/publish/group_sink.hpp"
#include "engine/sources/table.hpp"
#include "harness.hpp"
#include "shm/pid_namespace.hpp"

namespace hwtap::bench {
namespace {

using namespace std::chrono_literals;
using test::Words;
using test::operator+;  // NOLINT(misc-unused-using-decls)

const std::string kJobProgram = BUILD_DIR "/bench/marking_job";

bool lacks_bpf(benchmark::State& state) {
  if (!engine::may_use_bpf()) state.SkipWithError("it takes CAP_BPF and CAP_PERFMON");
  return !engine::may_use_bpf();
}

std::uint64_t sum_of_numbers(const Descriptor& file, std::string& buffer) {
  const char* const end =
      buffer.data() + std::max<ssize_t>(pread(file.get(), buffer.data(), buffer.size(), 0), 0);
  std::uint64_t sum = 0;
  for (const char* at = buffer.data(); at < end; ++at) {
    std::uint64_t number = 0;
    if (*at >= '0' && *at <= '9') at = std::from_chars(at, end, number).ptr;
    sum += number;
  }
  return sum;
}

// Read and published. The "floor" is its peer: /proc/stat and /proc/interrupts, read and parsed.
void a_sample_of_the_kernel_source(benchmark::State& state) {
  if (lacks_bpf(state)) return;
  pin(two_cpus().second);
  const test::Scratch scratch("/dev/shm");
  engine::Warnings warnings;
  engine::Publisher publisher({.path = scratch / "segment"}, {}, warnings);
  engine::GroupSink sink("kernel", publisher, {1ms, {1s}});
  const engine::Root root("/");
  const engine::Settings settings;
  engine::SourceSettings section;
  section.sampling.period = 1ms;
  std::map<std::string, std::string> notes;
  std::any kept;
  engine::DiscoveryContext context{root, settings, section, notes, kept};
  const auto sources = engine::all_sources();
  std::ranges::find(sources, std::string_view("kernel"), &engine::Source::name)->discover(context);
  const std::array files{Descriptor(open("/proc/stat", O_RDONLY | O_CLOEXEC)),
                         Descriptor(open("/proc/interrupts", O_RDONLY | O_CLOEXEC))};
  std::string buffer(8 << 20, '\0');
  Series ours;
  Series peers;
  while (state.KeepRunning()) {
    ours.push_back(nanoseconds_each([&] {
      context.plans.at(0).probe->sample(sink);
      sink.publish(0, 0);
    }));
    peers.push_back(nanoseconds_each(
        [&] {
          for (const Descriptor& file : files) benchmark::DoNotOptimize(sum_of_numbers(file, buffer));
        },
        2000));
  }
  report(state, "ns", ours, peers);
  state.counters["times_cheaper"] = median(peers) / median(ours);
}
BENCHMARK(a_sample_of_the_kernel_source)->Iterations(21);

// Two threads pass a byte back and forth on one CPU, for 20,000 switches. Each comes with a waking and two
// system calls.
double nanoseconds_a_switch() {
  constexpr int kRounds = 10'000;
  std::array<int, 4> ends{};
  if (pipe(ends.data()) != 0 || pipe(&ends[2]) != 0) std::abort();
  const std::array<Descriptor, 4> owned{Descriptor(ends[0]), Descriptor(ends[1]), Descriptor(ends[2]),
                                        Descriptor(ends[3])};
  const std::jthread echo([&] {
    char byte = 0;
    for (int i = 0; i < kRounds; ++i) {
      if (read(ends[0], &byte, 1) != 1 || write(ends[3], &byte, 1) != 1) std::abort();
    }
  });
  char byte = 0;
  return nanoseconds_each(
             [&] {
               if (write(ends[1], &byte, 1) != 1 || read(ends[2], &byte, 1) != 1) std::abort();
             },
             kRounds) /
         2;
}

double nanoseconds_a_system_call() { return nanoseconds_each(getppid); }

// The timeline times only the system calls of its reader's descendants, so there is a figure for those, and
// one for all others.
void added_to(benchmark::State& state, double (*nanoseconds)()) {
  if (lacks_bpf(state)) return;
  const test::Scratch scratch;
  const auto with_timeline_of = [&](pid_t reader) {
    const engine::TimelineHooks hooks({reader, getuid(), shm::own_pid_namespace(), true});
    return nanoseconds();
  };
  const std::vector<Contestant> kinds{
      {"counters",
       [&] {
         const Engine engine({"--sources", "kernel", "--cpu", std::to_string(two_cpus().first)});
         return nanoseconds();
       }},
      {"timeline_others", [&] { return with_timeline_of(INT_MAX); }},
      {"timeline_own", [&] { return with_timeline_of(getpid()); }},
      {"perf_sched", [&] {
         test::Process perf({"taskset", "-c", std::to_string(two_cpus().first), "perf", "sched", "record",
                             "-q", "-o", scratch / "perf.data", "sh", "-c", "echo begun; exec sleep 60"});
         if (!perf.line()) return std::nan("");
         const double time_ns = nanoseconds();
         perf.signal(SIGINT);
         perf.wait();
         return time_ns;
       }}};
  pin(two_cpus().second);
  Series bare;
  std::map<std::string, Series> added;
  while (state.KeepRunning()) {
    for (const Contestant& kind : kinds) {
      std::this_thread::sleep_for(100ms);  // the kernel takes the last hooks off in the background
      bare.push_back(nanoseconds());
      added[kind.name].push_back(kind.measure() - bare.back());
    }
  }
  state.counters["bare_ns"] = median(bare);
  for (const auto& [name, series] : added) state.counters[name + "_ns"] = median(series);
}
BENCHMARK_CAPTURE(added_to, a_context_switch, nanoseconds_a_switch)->Iterations(11);
BENCHMARK_CAPTURE(added_to, a_system_call, nanoseconds_a_system_call)->Iterations(5);

// Under a follower, which keeps the histogram. Floor: two readings of the clock.
void with_a_follower(benchmark::State& state, void (*mark)()) {
  pin(two_cpus().first);
  const Follower follower({}, HWTAP_FOLLOW_ON_THREAD);
  pin(two_cpus().second);
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    std::this_thread::sleep_for(30ms);
    ours.push_back(nanoseconds_each(mark, 10'000));
    floors.push_back(
        nanoseconds_each([] { benchmark::DoNotOptimize(monotonic_ns() + monotonic_ns()); }, 10'000));
  }
  report(state, "ns", ours, floors);
}
BENCHMARK_CAPTURE(with_a_follower, region, [] { const Region region("request"); })->Iterations(31);
BENCHMARK_CAPTURE(with_a_follower, region_with_a_limit, [] {
  const Region region("request", 1ms);
})->Iterations(31);
BENCHMARK_CAPTURE(with_a_follower, mark, [] { hwtap_mark("slow request", 1, 2); })->Iterations(31);

// Floor: the same program with no hwtap.
void tail_of_a_request_of_10us(benchmark::State& state, const char* evidence) {
  unpin();
  const Words job{"taskset", "-c", std::to_string(two_cpus().second), kJobProgram, "requests", "1"};
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    ours.push_back(std::stod(test::run(Words{HWTAP, "run", "--evidence", evidence} + job).out));
    floors.push_back(std::stod(test::run(job).out));
  }
  report(state, "us", ours, floors);
}
BENCHMARK_CAPTURE(tail_of_a_request_of_10us, kernel, "kernel")->Iterations(15);
BENCHMARK_CAPTURE(tail_of_a_request_of_10us, switches, "switches")->Iterations(15);

// hwtap's resident memory in each third of a run, in which the command switches as fast as it can and marks
// its slowest calls. $HWTAP_SOAK_SECONDS makes it longer.
void memory_beside_constant_switches(benchmark::State& state) {
  unpin();
  const char* given = secure_getenv("HWTAP_SOAK_SECONDS");
  const std::chrono::seconds length(std::stoi(given == nullptr ? "150" : given));
  while (state.KeepRunning()) {
    test::Process watched({HWTAP, "run", "taskset", "-c", std::to_string(two_cpus().second), kJobProgram,
                           "switches", std::to_string(length.count() + 1)});
    for (const char* third : {"first_mib", "second_mib", "third_mib"}) {
      std::this_thread::sleep_for(length / 3);
      state.counters[third] = status_mib(watched.pid(), "VmRSS");
    }
    state.counters["switches_a_second"] = std::stod(watched.wait().out);
  }
}
BENCHMARK(memory_beside_constant_switches)->Iterations(1);

}  // namespace
}  // namespace hwtap::bench

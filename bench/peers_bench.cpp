// hwtap beside PAPI, PCP, collectd and node_exporter. Only `scripts/bench --peers` runs these.
#include <linux/perf_event.h>
#include <papi.h>
#include <sys/syscall.h>

#include <csignal>

#include "bare_ring.hpp"
#include "peers.hpp"

namespace hwtap::bench {
namespace {

using namespace std::chrono_literals;

// Each is asked for the count of context switches, over a connection that stays open. PAPI's is the thread's
// own, and `perf_event` is the system call within it.
void peers_one_read(benchmark::State& state) {
  const Engine engine({"--sources", "cpu", "--cpu", std::to_string(two_cpus().first)});
  const Reader reader(engine.segment());
  const Metric metric = reader.find("cpu.ctxt");
  Pcp within(Pcp::Through::this_process, {"kernel.all.pswitch"});
  Pcp daemon(Pcp::Through::pmcd, {"kernel.all.pswitch"});
  const NodeExporter exporter(std::array{"stat"});
  const Client scraper(NodeExporter::kPort);
  const Collectd collectd(100ms, {"contextswitch"});
  const Client cache(collectd.socket());
  const auto ask_collectd = [&] {
    const auto whole = [](std::string_view reply) {
      return std::ranges::count(reply, '\n') == (reply.starts_with('-') ? 1 : 2);
    };
    return cache.ask("GETVAL node/contextswitch/contextswitch\n", whole).starts_with("1 ");
  };
  int events = PAPI_NULL;
  long long count = 0;
  if (!test::eventually(ask_collectd)) return state.SkipWithError("collectd has no value");
  perf_event_attr switches{
      .type = PERF_TYPE_SOFTWARE, .size = sizeof switches, .config = PERF_COUNT_SW_CONTEXT_SWITCHES};
  switches.exclude_kernel = 1;
  const Descriptor event(
      static_cast<int>(syscall(SYS_perf_event_open, &switches, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event) return state.SkipWithError("perf cannot count; see kernel.perf_event_paranoid");

  BareRing bare{};
  bare.publish(1);
  bool all_good = true;
  // A daemon answers soonest on the caller's own CPU, since nothing then has to be woken elsewhere.
  pin(two_cpus().first);
  const auto timed = [&](int calls, auto read) {
    return [&all_good, calls, read] {
      return nanoseconds_each(
          [&] {
            if (!read()) all_good = false;
          },
          calls);
    };
  };
  const auto ours = [&] {
    const Value value = reader.read(metric);
    benchmark::DoNotOptimize(value.value);
    return value.status == HWTAP_OK;
  };
  std::vector<Contestant> contestants{
      {"floor", timed(200'000, [&] { return bare.read_with_clock(), true; })},
      {"hwtap", timed(200'000, ours)},
      {"perf_event", timed(5'000, [&] { return read(event.get(), &count, sizeof count) > 0; })},
      {"pcp_in_process", timed(300, [&] { return within.fetch() == 1; })},
      {"pcp_pmcd", timed(200, [&] { return daemon.fetch() == 1; })},
      {"collectd", timed(300, ask_collectd)},
      {"node_exporter", timed(30, [&] { return scraper.scrape() > 0; })}};
  if (PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT && PAPI_create_eventset(&events) == PAPI_OK &&
      PAPI_add_named_event(events, "perf::CONTEXT-SWITCHES") == PAPI_OK && PAPI_start(events) == PAPI_OK) {
    contestants.push_back({"papi", timed(5'000, [&] { return PAPI_read(events, &count) == PAPI_OK; })});
  } else {
    state.SetLabel("PAPI SKIPPED: papi_component_avail says why it cannot count");
  }
  contest(state, "ns", contestants);
  PAPI_shutdown();
  if (!all_good) state.SkipWithError("some reads failed");
}
BENCHMARK(peers_one_read)->Iterations(101)->Unit(benchmark::kMillisecond);

// Every peer reads the five files, and makes fewer values of them than hwtap does. node_exporter's figure
// leaves out its scraper, and collectd's is for each period, whether or not it kept up.
void peers_cpu_per_tick(benchmark::State& state, Duration period) {
  const Duration turn = turn_at(period);
  FiveSources engine(period);
  FloorReader floor(five_files());
  const NodeExporter exporter(NodeExporter::kFive);
  const Client scraper(NodeExporter::kPort);
  const Collectd collectd(period, {"cpu", "memory", "vmem", "interface", "disk"});
  kill(collectd.pid(), SIGSTOP);
  pin(two_cpus().first);
  Pcp pcp(Pcp::Through::this_process,
          {"kernel.percpu.cpu.user", "kernel.percpu.cpu.sys", "kernel.percpu.cpu.idle", "kernel.all.pswitch",
           "mem.util.free", "mem.util.available", "mem.vmstat.pgfault", "mem.vmstat.pswpin",
           "network.interface.in.bytes", "network.interface.out.bytes", "disk.dev.read_bytes",
           "disk.dev.write_bytes"});
  const std::int64_t ticks = turn / period;
  bool all_good = true;
  // On this thread, since an agent within a process serves no other.
  const auto each_tick = [&](int cpu, const std::function<std::int64_t()>& used_ns,
                             const std::function<bool()>& tick) {
    pin(cpu);
    const std::int64_t start_ns = used_ns();
    for (std::int64_t i = 0; i < ticks; ++i) {
      sleep_to_next_tick(period);
      all_good &= tick();
    }
    const double cost_us = static_cast<double>(used_ns() - start_ns) / 1e3 / static_cast<double>(ticks);
    pin(two_cpus().second);
    return cost_us;
  };
  const auto own_ns = [] { return clock_ns(CLOCK_THREAD_CPUTIME_ID); };
  const auto exporter_ns = [&] { return cpu_time_ns(exporter.pid()); };
  pin(two_cpus().second);
  contest(state, "us",
          {{"floor", [&] { return floor.per_tick(period, turn); }},
           {"hwtap", [&] { return engine.per_tick(); }},
           {"pcp_in_process",
            [&] { return each_tick(two_cpus().first, own_ns, [&] { return pcp.fetch() > 0; }); }},
           {"collectd", [&] { return process_per_tick(collectd.pid(), period, turn); }},
           {"node_exporter", [&] {
              return each_tick(two_cpus().second, exporter_ns, [&] { return scraper.scrape() > 0; });
            }}});
  if (!all_good) state.SkipWithError("some ticks failed");
}
BENCHMARK_CAPTURE(peers_cpu_per_tick, 1ms, 1ms)->Iterations(15)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(peers_cpu_per_tick, 100ms, 100ms)->Iterations(9)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace hwtap::bench

// MPI calls, and scrapes.
#include "peers.hpp"

namespace hwtap::bench {
namespace {

// Floor: the same through PMPI; for the job, with the engine stopped too. Its helper runs throughout.
void mpi_through_hwtap(benchmark::State& state, const std::string& what) {
  const Engine engine({});
  test::Words words{"mpirun.openmpi",
                    "--allow-run-as-root",
                    "-n",
                    "2",
                    "--oversubscribe",
                    "--bind-to",
                    "hwthread",
                    "--mca",
                    "mpi_yield_when_idle",
                    "0",
                    "--mca",
                    "btl",
                    "self,vader",
                    HWTAP,
                    "mpi",
                    "--segment",
                    engine.segment(),
                    std::string(BUILD_DIR) + "/bench/mpi_costs",
                    what};
  if (what == "job") words.push_back(std::to_string(engine.pid()));
  report_output(state, "ns", words);
}
BENCHMARK_CAPTURE(mpi_through_hwtap, call, "call")->Iterations(1);
BENCHMARK_CAPTURE(mpi_through_hwtap, ping_pong, "ping-pong")->Iterations(1);
BENCHMARK_CAPTURE(mpi_through_hwtap, job, "job")->Iterations(1);

// Floor: node_exporter with the same five sources, as it comes, which is only a few rows of vmstat.
void cpu_for_a_scrape(benchmark::State& state, bool gzip) {
  constexpr int kScrapes = 100;
  const Engine engine({"--sources", "cpu,memory,vmstat,net,disk"});
  test::Process ours({HWTAP, "serve", "--segment", engine.segment(), "--listen", "127.0.0.1:19747"});
  const NodeExporter peer(NodeExporter::kFive);
  if (!test::eventually([&] { return Client(19747).scrape(gzip) > 0; }))
    return state.SkipWithError("hwtap serve did not start");
  const auto cost_us = [&](pid_t server, std::uint16_t port) {
    const std::int64_t before_ns = cpu_time_ns(server);
    for (int i = 0; i < kScrapes; ++i) Client(port).scrape(gzip);
    return static_cast<double>(cpu_time_ns(server) - before_ns) / 1e3 / kScrapes;
  };
  Series costs;
  Series floors;
  while (state.KeepRunning()) {
    costs.push_back(cost_us(ours.pid(), 19747));
    floors.push_back(cost_us(peer.pid(), NodeExporter::kPort));
  }
  report(state, "us", costs, floors);
  state.counters["bytes"] = static_cast<double>(Client(19747).scrape(gzip));
  state.counters["peers_bytes"] = static_cast<double>(Client(NodeExporter::kPort).scrape(gzip));
}
BENCHMARK_CAPTURE(cpu_for_a_scrape, plain, false)->Iterations(11);
BENCHMARK_CAPTURE(cpu_for_a_scrape, gzip, true)->Iterations(11);

}  // namespace
}  // namespace hwtap::bench

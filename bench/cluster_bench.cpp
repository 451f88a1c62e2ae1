// MPI calls, and scrapes.
#include <cmath>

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

// A melt of 32,000 atoms on every CPU, with the job's private engine. The figure is the time of LAMMPS's own
// loop. Floor: the same with no hwtap, which goes first in every other pair.
void lammps_on_every_cpu(benchmark::State& state, bool with_json) {
  unpin();
  const test::Scratch scratch;
  const std::string input = scratch.write(
      "in.melt",
      "lattice fcc 0.8442\nregion box block 0 20 0 20 0 20\ncreate_box 1 box\ncreate_atoms 1 box\nmass 1 1\n"
      "velocity all create 1.44 1\npair_style lj/cut 2.5\npair_coeff 1 1 1 1\nfix move all nve\nrun 600\n");
  const auto loop_seconds = [&](bool is_watched) {
    test::Words words{"mpirun.openmpi", "--allow-run-as-root", "--use-hwthread-cpus", "--bind-to",
                      "hwthread"};
    if (is_watched) words.insert(words.end(), {HWTAP, "mpi"});
    if (is_watched && with_json) words.insert(words.end(), {"--json", scratch / "job.json"});
    words.insert(words.end(), {"lmp", "-in", input, "-log", "none"});
    const std::string out = test::run(words).out;
    const std::string before = "Loop time of ";
    return std::stod(out.substr(out.find(before) + before.size()));
  };
  std::array<Series, 2> times;
  while (state.KeepRunning()) {
    const bool watched_goes_first = times[0].size() % 2 == 0;
    for (const bool is_watched : {watched_goes_first, !watched_goes_first})
      times.at(is_watched ? 1 : 0).push_back(loop_seconds(is_watched));
  }
  report(state, "s", times[1], times[0]);
  // The 95 % interval of the median ratio, from the ranks of the pairs' ratios.
  Series ratios;
  for (std::size_t i = 0; i < times[0].size(); ++i) ratios.push_back(times[1][i] / times[0][i]);
  const double margin = 0.98 / std::sqrt(static_cast<double>(ratios.size()));
  state.counters["ratio_at_least"] = quantile(ratios, 0.5 - margin);
  state.counters["ratio_at_most"] = quantile(ratios, 0.5 + margin);
}
BENCHMARK_CAPTURE(lammps_on_every_cpu, plain, false)->Iterations(40);
BENCHMARK_CAPTURE(lammps_on_every_cpu, json, true)->Iterations(40);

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

// MPI, the job's report, and scrapes.
#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "consumers/analysis/follower.hpp"
#include "consumers/render/job/job_report.hpp"
#include "consumers/stream/files/summary_codec.hpp"
#include "peers.hpp"
#include "tests/support/script.hpp"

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

// Of 60 metrics.
std::string summary_of_a_node(std::uint32_t ranks) {
  analysis::Follower follower({});
  test::Script script(follower);
  for (int i = 0; i < 60; ++i)
    script.add(shm::Kind::counter, "t.n" + std::to_string(i), {}, "", 0, [](double ms) { return ms; });
  script.declare();
  script.start();
  script.samples(0, 100);
  for (std::uint32_t rank = 0; rank < ranks; ++rank)
    follower.rank({rank, rank, 100'000'000, 10'000'000, 5, {rank}});
  script.end(100);
  return stream::encode_summary(follower.finish());
}

double peak_mib_to_merge(int nodes, std::uint32_t ranks) {
  const pid_t child = fork();
  if (child == 0) {
    const std::string summary = summary_of_a_node(ranks);
    render::JobReport job(false);
    for (int number = 0; number < nodes; ++number) {
      model::Summary node = stream::decode_summary(summary).value_or(model::Summary());
      node.start.host = std::to_string(number);
      job.add_node(node);
    }
    job.write_json([](std::string_view) {});
    benchmark::DoNotOptimize(job.sections());
    _exit(0);
  }
  rusage usage{};
  wait4(child, nullptr, 0, &usage);
  return static_cast<double>(usage.ru_maxrss) / 1024;
}

// Floor: one rank on each. The root rank itself holds a batch of 4 MiB, and 12 bytes for each node.
void merge_10000_nodes_of_64_ranks(benchmark::State& state) {
  while (state.KeepRunning())
    report(state, "mib", {peak_mib_to_merge(10'000, 64)}, {peak_mib_to_merge(10'000, 1)});
  state.counters["mib_for_100_nodes"] = peak_mib_to_merge(100, 64);
}
BENCHMARK(merge_10000_nodes_of_64_ranks)->Iterations(1);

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

// A job's calls, times and bytes for each MPI function.
#include <sstream>

#include "tests/support/mpi_job.hpp"

namespace hwtap::test {
namespace {

TEST_P(Mpi, EachFunctionHasTheBytesThatItsSignificantArgumentsGive) {
  compile("mpicc", {kMpiSources + "payloads.c"});
  const Outcome outcome = run(mpirun() + hwtap(on_root() + Words{"--record", scratch_ / "recorded"}) +
                              Words{job_, scratch_ / "file"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  run({HWTAP, "report", scratch_ / "recorded", "-o", "/dev/null", "--json", scratch_ / "again.json"});
  const std::map<std::string, std::pair<int, int>> expected{{"Send", {3, 4000}},
                                                            {"Recv", {2, 4000}},
                                                            {"Irecv", {2, 2 * 800}},
                                                            {"Isend", {2, 2 * 2 * 3 * 8}},
                                                            {"Waitall", {2, 0}},
                                                            {"Sendrecv", {2, 2 * 5 * 2}},
                                                            {"Ssend", {2, 0}},
                                                            {"Bcast", {2, 2 * 11 * 4}},
                                                            {"Allreduce", {2, 2 * 13 * 4}},
                                                            {"Reduce", {2, 2 * 17 * 4}},
                                                            {"Gather", {2, 2 * 2 * 4}},
                                                            {"Gatherv", {2, (3 + 5) * 4}},
                                                            {"Scatter", {2, 2 * 6 * 4}},
                                                            {"Scatterv", {2, (3 + 5) * 8}},
                                                            {"Allgather", {2, 2 * 7 * 4}},
                                                            {"Allgatherv", {2, (3 + 5) * 2}},
                                                            {"Alltoall", {2, 2 * 2 * 9 * 4}},
                                                            {"Alltoallv", {2, 2 * (3 + 5) * 4}},
                                                            {"Alltoallw", {2, 2 * (3 + 5 * 8)}},
                                                            {"Reduce_scatter", {2, 2 * (3 + 5) * 4}},
                                                            {"Iallreduce", {2, 2 * 19 * 4}},
                                                            {"Neighbor_alltoall", {2, 2 * 2 * 21}},
                                                            {"File_write_at", {2, 2 * 23 * 4}},
                                                            {"Finalize", {2, 0}}};
  for (const json& job : {report(), json::parse(contents(scratch_ / "again.json"))}) {
    for (const auto& [name, figures] : expected) {
      json function = named(job["mpi_functions"], "MPI_" + name);
      EXPECT_EQ(json({function["calls"], function["bytes"]}), json({figures.first, figures.second})) << name;
      EXPECT_EQ(function.contains("bytes_at_most"), name == "Irecv") << name;
    }
    const json sends = named(job["mpi_functions"], "MPI_Send");
    EXPECT_EQ(sends["sizes"], json::parse(R"([{"min_bytes": 0, "max_bytes": 0, "calls": 1},
                                              {"min_bytes": 2048, "max_bytes": 4095, "calls": 1}])"));
    EXPECT_EQ(json({sends["ranks"], sends["rank_seconds"]["max_at"]}), json({1, "rank 0"}));
    EXPECT_EQ(named(job["ranks"][1]["mpi_functions"], "MPI_Gatherv")["bytes"], 5 * 4);
    const auto names_in = [&](const char* region) {
      std::set<std::string> names;
      const json functions = named(job["regions"], region)["mpi_functions"];
      for (const json& one : functions)
        names.insert(one["name"].get<std::string>().substr(4) + one["bytes"].dump());
      return names;
    };
    EXPECT_THAT(names_in("inner"), testing::ElementsAre("Irecv1600", "Isend96", "Waitall0"));
    EXPECT_THAT(names_in("pairs"),
                testing::ElementsAre("Irecv1600", "Isend96", "Recv4000", "Send4000", "Waitall0"));
  }
}

TEST_P(Mpi, TimeInMpiIsWhatTheProgramMeasuresAroundItsCalls) {
  compile("mpicc", {kMpiSources + "steps.c"});
  const Outcome outcome = run(mpirun() + hwtap() + Words{job_, "steps=10", "odd=1", "odd_sleep=50"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const json job = report();
  std::istringstream lines(outcome.out);
  std::map<int, double> measured;
  for (std::pair<int, double> line; lines >> line.first >> line.second;) measured.insert(line);
  ASSERT_EQ(measured.size(), 2);
  for (const auto& [rank, seconds] : measured) {
    const double counted = named(job["ranks"][rank]["mpi_functions"], "MPI_Allreduce")["seconds"];
    EXPECT_NEAR(counted, seconds, 0.005 + 0.01 * seconds) << rank;
    double all = 0;
    for (const json& function : job["ranks"][rank]["mpi_functions"]) all += function["seconds"].get<double>();
    EXPECT_NEAR(job["ranks"][rank]["mpi_seconds"], all, 1e-3) << rank;
  }
  const auto outside = [&](int rank) {
    return job["ranks"][rank]["seconds"].get<double>() - job["ranks"][rank]["mpi_seconds"].get<double>();
  };
  EXPECT_GE(outside(1), 0.5);
  EXPECT_NEAR(job["load_balance"], (outside(0) + outside(1)) / 2 / outside(1), 1e-3);
  EXPECT_NEAR(job["communication_efficiency"], outside(1) / job["seconds"].get<double>(), 1e-3);
  EXPECT_NEAR(job["parallel_efficiency"],
              job["load_balance"].get<double>() * job["communication_efficiency"].get<double>(), 1e-6);
}

// The last has more threads at once than a ledger has records.
TEST_P(Mpi, CallsFromManyThreadsAreAllCounted) {
  compile("mpicc", Words{kMpiSources + "threads.c", "-pthread"} + with_hwtap());
  for (const auto& [rounds, threads, calls] : {std::array{20, 8, 1000}, {1, 4200, 2}}) {
    const Outcome outcome =
        run(mpirun() + hwtap(on_root()) +
            Words{job_, std::to_string(rounds), std::to_string(threads), std::to_string(calls)});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const json job = report();
    const int each = rounds * threads * calls;
    json all = named(job["mpi_functions"], "MPI_Bcast");
    EXPECT_EQ(json({job["ranks"][1]["mpi_calls"], all["calls"], all["bytes"]}),
              json({each, 2 * each, 2 * 8 * each}));
    if (threads < 100) EXPECT_EQ(named(job["regions"], "calls")["mpi_functions"][0]["calls"], 2 * each);
  }
}

}  // namespace
}  // namespace hwtap::test

// hwtap compare, on two jobs.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/support/process.hpp"
#include "tests/support/simulated_job.hpp"

namespace hwtap::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class CompareJobs : public testing::Test {
 protected:
  // As the first release wrote it. Each rank makes 1000 page faults a second.
  static json first_releases_job(double seconds, int ranks, int nodes) {
    return {{"seconds", seconds},
            {"mpi_seconds", {{"mean", seconds / 10}}},
            {"metrics", {counter("t.faults", 1000 * ranks, nodes)}},
            {"ranks", std::vector(ranks, json::object())},
            {"nodes", std::vector(nodes, json{{"ranks", {0, 1}}})}};
  }

  static json counter(const char* name, double rate, int nodes) {
    return {{"name", name}, {"delta", 1}, {"rate", rate}, {"nodes", nodes}};
  }

  static json job(double computing, double mpi, int ranks, int nodes) {
    json job = first_releases_job(computing + mpi, ranks, nodes);
    const json split{{"computing", computing}, {"mpi", mpi},   {"io", 0},
                     {"waiting_for_cpu", 0},   {"blocked", 0}, {"throttled", 0}};
    job["verdict"] = {{"text", "A verdict."}, {"limit", mpi > computing ? "mpi" : "cpu"}, {"split", split}};
    job["load_balance"] = computing / (computing + mpi);
    job["parallel_efficiency"] = job["ending"] = nullptr;
    job["mpi_functions"] = {
        {{"name", "MPI_Send"}, {"calls", 5 * ranks}, {"seconds", ranks}, {"bytes", 64 * ranks}},
        {{"name", "MPI_Wait"}, {"calls", ranks}, {"seconds", (mpi - 1) * ranks}}};
    return job;
  }

  Outcome compare(const json& good, const json& bad, const Words& options = {}) const {
    return run(Words{HWTAP, "compare", scratch_.write("good.json", good.dump()),
                     scratch_.write("bad.json", bad.dump())} +
               options);
  }

  Scratch scratch_;
};

TEST_F(CompareJobs, GivesTheScalingAndThenWhatChangedForEachRank) {
  json bad = job(2, 3, 16, 4);
  bad["findings"] = {{{"kind", "imbalance"}, {"device", ""}, {"text", "Rank 3 is late."}}};
  const std::string text = compare(job(8, 2, 4, 1), bad).out;
  EXPECT_THAT(
      unwrapped(text),
      testing::StartsWith("The good job took 10.0 s with 4 ranks on 1 node, and the bad one 5.00 s with 16 "
                          "ranks on 4 nodes. That is a speed-up of 2.00x with 4.00x the ranks: a scaling "
                          "efficiency of 50 % if the problem was the same, or 200 % if"));
  EXPECT_THAT(text, ContainsRegex("changed from 'cpu' to 'mpi'.*computing +8.00 s +2.00 s +-6.00 s.*"
                                  "load balance +80 % +40 % +-40 points.*MPI_Wait +1.00 s +2.00 s +2.00x.*"
                                  "MPI_Send +1.00 s +1.00 s +\\+0 % +5 to 5 +64 B to 64 B.*"
                                  "Rank 3 is late.*means for each node.*No metric differs"));
  const json jobs = json::parse(compare(job(8, 2, 4, 1), bad, {"--json"}).out)["jobs"];
  EXPECT_EQ(jobs["speed_up"], 2);
  EXPECT_EQ(jobs["scaling_efficiency"], 0.5);
  EXPECT_EQ(jobs["bad"]["ranks"], 16);
  EXPECT_EQ(jobs["mpi_functions"][0]["bad"]["seconds"], 2);
}

TEST_F(CompareJobs, ListsOnlyTheMetricsThatMoreRanksOnANodeCannotExplain) {
  json good = job(8, 2, 2, 1);
  json bad = job(2, 2, 16, 2);
  good["metrics"].push_back(counter("t.ticks", 5000, 1));
  bad["metrics"].push_back(counter("t.ticks", 10'000, 2));
  good["metrics"].push_back(counter("t.retries", 1000, 1));
  bad["metrics"].push_back(counter("t.retries", 100'000, 2));
  const json differences = json::parse(compare(good, bad, {"--json"}).out)["differences"];
  ASSERT_EQ(differences.size(), 1) << differences;
  EXPECT_EQ(differences[0]["name"], "t.retries");
  EXPECT_EQ(differences[0]["bad"], 50'000);
  EXPECT_THAT(unwrapped(compare(good, bad).out), HasSubstr("4.00x the ranks on each node"));
}

TEST_F(CompareJobs, TakesAJobOfTheFirstRelease) {
  const std::string text = compare(first_releases_job(20, 2, 1), job(8, 2, 4, 2)).out;
  EXPECT_THAT(unwrapped(text), HasSubstr("scaling efficiency of 100 %"));
  EXPECT_THAT(text,
              ContainsRegex("Only one job has a verdict.*MPI +2.00 s +1.00 s.*load balance +not known +80 %"
                            ".*only one job counted them"));
}

TEST_F(CompareJobs, GivesNoScalingForAJobThatIsNotWhole) {
  json killed = job(1, 1, 8, 2);
  killed["ending"] = {{"text", "Rank 1 was killed."}};
  EXPECT_THAT(unwrapped(compare(job(8, 2, 4, 1), killed).out),
              testing::AllOf(HasSubstr("The bad job ended badly"), Not(HasSubstr("scaling"))));
  json partial = job(4, 1, 4, 2);
  partial["not_checked"] = {{{"kind", "node"}}};
  const json jobs = json::parse(compare(job(8, 2, 4, 1), partial, {"--json"}).out)["jobs"];
  EXPECT_EQ(jobs["speed_up"], 2);
  EXPECT_EQ(jobs["scaling_efficiency"], nullptr);
}

TEST_F(CompareJobs, TakesDirectoriesAndGivesTheSameAsForTheirJson) {
  const std::string good = record_job(scratch_, "good", 1, {.length_ms = 6000});
  const std::string bad = record_job(
      scratch_, "bad", 2, {.share_outside_mpi = [](std::uint32_t rank, int) { return rank == 3 ? 1 : 0.2; }});
  for (const std::string& job : {good, bad})
    ASSERT_EQ(run({HWTAP, "report", job, "-o", scratch_ / "page.html", "--json", job + ".json"}).status, 0);
  const Outcome outcome = run({HWTAP, "compare", good, bad});
  EXPECT_THAT(unwrapped(outcome.out), HasSubstr("3.00x with 2.00x the ranks: a scaling efficiency of 150 %"))
      << outcome.err;
  EXPECT_THAT(outcome.out, ContainsRegex("load balance +100 % +40 %.*MPI_Allreduce +3.00 s +1.20 s.*"
                                         "in the bad run alone.*ank 3.*No metric differs"));
  EXPECT_EQ(run({HWTAP, "compare", good + ".json", bad}).out, outcome.out);
  EXPECT_EQ(run({HWTAP, "compare", good, bad + ".json"}).out, outcome.out);
}

TEST_F(CompareJobs, GivesNoSpeedUpForRecordingsThatWereCutShortBeforeTheyHadRanks) {
  const std::string good = record_job(scratch_, "good", 1, {});
  const std::string bad =
      record_job(scratch_, "bad", 1, {.length_ms = 500, .tells_states = false, .killed_rank = 0});
  EXPECT_EQ(json::parse(run({HWTAP, "compare", "--json", good, bad}).out)["jobs"].at("speed_up"), nullptr);
  EXPECT_THAT(unwrapped(run({HWTAP, "compare", good, good}).out),
              HasSubstr("1.00x with as many ranks, which is within"));
}

TEST_F(CompareJobs, RefusesASplitThatIsNoNumber) {
  json bad = job(8, 2, 4, 1);
  bad["verdict"]["split"]["mpi"] = "much";
  const Outcome outcome = compare(job(8, 2, 4, 1), bad);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("in 'verdict'"));
}

}  // namespace
}  // namespace hwtap::test

// What the report on a job holds.
#include <csignal>
#include <filesystem>

#include "tests/support/fake_gpus.hpp"
#include "tests/support/mpi_job.hpp"

namespace hwtap::test {
namespace {

using testing::ContainsRegex;

TEST_P(Mpi, OneNodesCountersCountOnceAndRegionsHaveTheirTimeInMpi) {
  const Outcome outcome = run(mpirun() + hwtap(on_root()) + Words{job_, receive()});
  ASSERT_EQ(outcome.out, "sum 1\n") << outcome.err;
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("with 2 ranks on 1 node."),
                                 ContainsRegex("eth0. +1000 B .*node-wide"), HasSubstr("share CPU")));
  const json job = report();
  EXPECT_EQ(named(job["metrics"], "net.rx_bytes")["delta"], 1000);
  EXPECT_EQ(named(job["nodes"][0]["metrics"], "net.rx_bytes")["delta"], 1000);
  EXPECT_EQ(json({job["ranks"].size(), job["ranks"][1]["rank"], job["ranks"][1]["mpi_calls"]}),
            json({2, 1, 2}));
  const json step = named(job["regions"], "step");
  EXPECT_EQ(json({step["path"], step["calls"], named(job["regions"], "main")["calls"]}),
            json({json::array({"main", "step"}), 2, 2}));
  EXPECT_GT(step["mpi_seconds"]["min"], 0);
  EXPECT_LT(step["mpi_seconds"]["total"], named(job["regions"], "main")["mpi_seconds"]["total"]);
  EXPECT_TRUE(leaves_nothing());
}

TEST_P(Mpi, AJobsEdgesAreExactAtAnyPeriodAndItsReportSaysWhatItCost) {
  const Outcome outcome =
      run(mpirun() + hwtap({"--root", scratch_ / "root", "--period", "1h"}) + Words{job_, receive()});
  ASSERT_EQ(outcome.out, "sum 1\n") << outcome.err;
  EXPECT_EQ(named(report()["metrics"], "net.rx_bytes")["delta"], 1000);
  EXPECT_THAT(outcome.err, HasSubstr("\nOverhead: "));
  EXPECT_EQ(report()["overhead"]["cpu_seconds"], report()["nodes"][0]["overhead"]["cpu_seconds"]);
  EXPECT_GT(report()["overhead"]["cpu_seconds"], 0);
}

TEST_P(Mpi, ThreeNodesAddUpAndTheOddOneIsNamedLiveAndFromRecordings) {
  scratch_.write("n1/proc/net/dev", net_table("1000") + "ib0: 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n");
  const std::string errors = "/sys/devices/system/edac/mc/mc0/ce_count";
  for (const std::string node : {"n0", "n1", "n2"}) scratch_.write(node + errors, "0\n");
  const std::string fail =
      "; [ $RANK != 4 ] || echo 900 1<>" + scratch_ / "root" + errors + "; [ $RANK -lt 4 ] || sleep 2";
  const Outcome outcome = run(mpirun(true) + hwtap(on_root() + Words{"--record", scratch_ / "recorded"}) +
                              Words{job_, receive() + fail});
  ASSERT_EQ(outcome.out, "sum 15\n") << outcome.err;
  ASSERT_EQ(run({HWTAP, "report", scratch_ / "recorded", "-o", scratch_ / "page.html", "--json",
                 scratch_ / "again.json"})
                .status,
            0);
  for (const json& job : {report(), json::parse(contents(scratch_ / "again.json"))}) {
    const json bytes = named(job["metrics"], "net.rx_bytes");
    EXPECT_EQ(json({bytes["delta"], bytes["min"], bytes["mean"], bytes["max"], bytes["max_at"]}),
              json({6000, 1000, 2000, 3000, "n2"}));
    EXPECT_EQ(json({job["nodes"].size(), job["ranks"].size(), job["ranks"][3]["host"]}), json({3, 6, "n1"}));
    EXPECT_THAT(of_kind(job, "memory_errors").dump(),
                ContainsRegex("On n2: Memory had 900 errors.* No other node had this. The others waited"));
    EXPECT_EQ(of_kind(job, "imbalance")[0]["ranks"], json({4, 5}));
    EXPECT_THAT(of_kind(job, "straggler").dump(), HasSubstr("waited for n2"));
    EXPECT_THAT(job["notes"].dump(), HasSubstr("n1: It has other devices (2 net)"));
  }
  EXPECT_THAT(contents(scratch_ / "page.html"),
              AllOf(HasSubstr("Memory had 900 errors"), HasSubstr("\"n0 {device=eth0}\"")));
}

TEST_P(Mpi, NodesWithADeadEngineOrNoHelperAreNamedAndTheRestReported) {
  const std::string program =
      scratch_.write("hwtap", "#!/bin/sh\n[ $(hostname) = n1 ] || exec " HWTAP " \"$@\"\n");
  std::filesystem::permissions(program, std::filesystem::perms::owner_all);
  const Scratch shared;
  Process living({HWTAPD, "--segment", shared / "n0", "--root", scratch_ / "n0", "--period", "10ms"});
  Process dying({HWTAPD, "--segment", shared / "n2", "--root", scratch_ / "n2"});
  ASSERT_EQ(living.line(), dying.line());
  Reader dead(shared / "n2");
  dying.signal(SIGKILL);
  ASSERT_TRUE(eventually([&] { return dead.refresh() < 0; }));
  const std::string start =
      scratch_.write("start", "export HWTAP_PROGRAM=" + program + " HWTAP_SEGMENT=" + shared.path() +
                                  "/$(hostname); exec \"$@\"");
  const Outcome outcome = run(mpirun(true) + hwtap() + Words{"sh", start, job_, receive()});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("n1: It is left out"), ContainsRegex("n2: It has no engine: .* dead")));
  EXPECT_EQ(named(report()["metrics"], "net.rx_bytes")["delta"], 1000);
  EXPECT_EQ(report()["nodes"].size(), 3);
}

TEST_P(Mpi, EachFortranBindingCountsItsCallsOnce) {
  for (const std::string binding : {"-DBINDING=0", "-DBINDING=1", "-DBINDING=2"}) {
    compile("mpif90",
            {kMpiSources + "job.F90", binding, "-w", "-fallow-argument-mismatch", "-J" + scratch_.path()});
    scratch_.remove("job.json");
    EXPECT_EQ(run(mpirun() + hwtap(on_root()) + Words{job_}).out, "sum 1\n") << binding;
    EXPECT_EQ(report()["ranks"][0]["mpi_calls"], 3) << binding;
    EXPECT_EQ(named(report()["mpi_functions"], "MPI_Allreduce")["bytes"], 2 * 4) << binding;
    EXPECT_EQ(region_calls(), binding.back() == '0' ? RegionCalls({{"MPI_Pcontrol", 2}, {"solve", 2}})
                                                    : RegionCalls({{"MPI_Pcontrol", 2}}))
        << binding;
  }
}

TEST_P(Mpi, TwoJobsAtOnceHaveTheirOwnReportsAndTheLibraryBuildsAloneAndLinks) {
  Words sources{"-shared", "-fPIC", "-DHWTAP_SITE_MPI"};
  for (const auto& file : std::filesystem::directory_iterator(SOURCE_DIR "/consumers/mpi")) {
    if (file.path().extension() == ".c") sources.push_back(file.path());
  }
  compile("mpicc", sources, "libhwtap_mpi.so");
  compile("mpicc",
          {kMpiSources + "job.c", "-I" SOURCE_DIR "/consumers/api", scratch_ / "libhwtap_mpi.so",
           "-L" + kMpiLibraries, "-lhwtap", "-Wl,-rpath," + kMpiLibraries},
          "linked");
  const auto meet = [&](const char* own, const char* other) {
    return "touch " + scratch_ / own + "; until [ -e " + scratch_ / other + " ]; do sleep 0.01; done";
  };
  Process first(mpirun() + hwtap(on_root()) + Words{job_, meet("a", "b")});
  const Outcome second =
      run(mpirun() + Words{"env", "HWTAP_PROGRAM=" HWTAP, "HWTAP_MPI_OPTIONS=-m 'vmstat.pswp*'",
                           scratch_ / "linked", meet("b", "a")});
  EXPECT_THAT(second.err, AllOf(HasSubstr("with 2 ranks"), HasSubstr("vmstat.pswpin")));
  EXPECT_EQ(first.wait().status, 0);
  EXPECT_EQ(named(report()["regions"], "step")["calls"], 2);
  EXPECT_TRUE(leaves_nothing());
}

TEST_P(Mpi, EveryGpuOfTheJobIsCoveredOnceAndNoOther) {
  const auto powers = [&](const std::string& each_rank, const FakeGpus& gpus) {
    const std::string start =
        scratch_.write("start", "rank=${OMPI_COMM_WORLD_RANK:-$PMI_RANK}; " + each_rank + "; exec \"$@\"");
    const Outcome outcome = run(mpirun() + Words{"sh", start} +
                                    hwtap({"-m", "gpu.power", "--sources", "nvidia"}) + Words{job_, "true"},
                                gpus.prepare());
    std::set<std::string> found;
    for (const json& one : report().value("metrics", json()))
      found.insert(one["labels"]["gpu"].dump() + one["labels"]["pci"].dump() + one["total"].dump() +
                   one["scope"].dump());
    return found;
  };
  const FakeGpus gpus;
  EXPECT_THAT(powers("export CUDA_VISIBLE_DEVICES=1", gpus),
              testing::ElementsAre(R"("1""0000:af:00.0"609"job")"));
  // As under --gpus-per-task: each rank's driver shows it one GPU, as number 0.
  for (const int rank : {0, 1}) {
    const std::string number = std::to_string(rank + 1);
    scratch_.write("gpu" + std::to_string(rank) + "/state", "load 1 count 1 0.bus " + number + " 0.serial " +
                                                                number + " 0.f186 " + number + "00000\n");
  }
  EXPECT_THAT(powers("export CUDA_VISIBLE_DEVICES=0 FAKE_NVML=" + scratch_ / "gpu$rank", gpus),
              testing::ElementsAre(R"("0""0000:01:00.0"100"job")", R"("1""0000:02:00.0"200"job")"));
  EXPECT_TRUE(leaves_nothing());
}

TEST_P(Mpi, RecordingUnderALauncherLeavesOneFileForEachNodeWithAllItsRanks) {
  const Words record = mpirun(true) + Words{HWTAP, "record", "-o", scratch_ / "recorded/"} + on_root() +
                       Words{job_, receive()};
  ASSERT_EQ(run(record).status, 0);
  EXPECT_EQ(run({"ls", scratch_ / "recorded"}).out, "n0.hwtap\nn1.hwtap\nn2.hwtap\n");
  run({HWTAP, "report", scratch_ / "recorded", "-o", scratch_ / "page.html", "--json",
       scratch_ / "job.json"});
  EXPECT_EQ(named(report()["metrics"], "net.rx_bytes")["delta"], 6000);
  EXPECT_EQ(named(report()["regions"], "main")["calls"], 6);
  EXPECT_THAT(json::parse(run({HWTAP, "export", scratch_ / "recorded", "--perfetto"}).out).dump(),
              HasSubstr("n2 counters"));

  const Outcome again = run(record);
  EXPECT_EQ(again.out, "sum 15\n");
  EXPECT_THAT(again.err, ContainsRegex("runs unrecorded: .* exists"));
  scratch_.remove("recorded/n1.hwtap");
  run(record);
  scratch_.write("recorded/n3.hwtap", "");
  const Words report_all{HWTAP, "report", scratch_ / "recorded", "-o", "/dev/null", "--json", "-"};
  EXPECT_THAT(json::parse(run(report_all).out)["notes"].dump(),
              AllOf(HasSubstr("n1: It was recorded at another time"), HasSubstr("n3: It is left out")));
  std::filesystem::copy(scratch_ / "recorded/n0.hwtap", scratch_ / "recorded/copy.hwtap");
  EXPECT_TRUE(run(report_all).err.find("not of one job") != std::string::npos);
}

TEST_P(Mpi, RegionsThatOverlapOrHaveOddNamesEndWhereTheProgramEndsThem) {
  compile("mpicc", {kMpiSources + "overlaps.c", "-I" SOURCE_DIR "/consumers/api", "-L" + kMpiLibraries,
                    "-lhwtap", "-Wl,-rpath," + kMpiLibraries});
  ASSERT_EQ(run(mpirun() + hwtap(on_root()) + Words{job_}).status, 0);
  const json job = report();
  std::map<std::string, bool> waited;
  for (const json& region : job["regions"])
    waited[region["path"].dump()] = region["mpi_seconds"]["total"] > 0;
  EXPECT_EQ(waited, (std::map<std::string, bool>{{R"(["a"])", true},
                                                 {R"(["a","MPI_Pcontrol"])", false},
                                                 {R"(["a","größe"])", false},
                                                 {R"(["größe"])", true},
                                                 {R"(["größe","own"])", false},
                                                 {R"(["own"])", true},
                                                 {R"(["own","b"])", false},
                                                 {R"(["b"])", true}}));
}

TEST_P(Mpi, Mpi4pyIsInstrumented) {
  if (GetParam() != "openmpi") GTEST_SKIP() << "Debian builds mpi4py for Open MPI alone";
  const Outcome outcome =
      run(mpirun() + hwtap(on_root()) +
          Words{"/usr/bin/python3", "-c", "from mpi4py import MPI; MPI.COMM_WORLD.Barrier()"});
  EXPECT_THAT(outcome.err, HasSubstr("with 2 ranks"));
  EXPECT_GE(report()["ranks"][0]["mpi_calls"], 1);
}

INSTANTIATE_TEST_SUITE_P(Each, Mpi, testing::Values("openmpi", "mpich"),
                         [](const auto& one) { return one.param; });

TEST(OtherMpi, GetsAMessageAndRunsOn) {
  if (SANITIZED) GTEST_SKIP() << "a sanitized build has no libhwtap_mpi";
  const Outcome outcome = run({HWTAP, "mpi", BUILD_DIR "/tests/other_mpi_program"});
  EXPECT_EQ(outcome.out, "ran\n");
  EXPECT_THAT(outcome.err, HasSubstr("built for another MPI (Acme MPI 1)"));
}

}  // namespace
}  // namespace hwtap::test

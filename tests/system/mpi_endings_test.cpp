// A job that ends badly, or cannot write, still has its report.
#include <csignal>
#include <filesystem>

#include "tests/support/mpi_job.hpp"

namespace hwtap::test {
namespace {

using testing::ContainsRegex;

TEST_P(Mpi, AnAbortACrashAndAnExitAreToldOnceWithWhereTheOthersWere) {
  compile("mpicc", {kMpiSources + "steps.c"});
  struct Case {
    std::string argument, how, words;
    int code;
  };
  for (const Case& one : {Case{"abort=3", "abort", "called MPI_Abort with code 3", 3},
                          {"signal=9", "signal", "was killed by SIGKILL", SIGKILL},
                          {"exit=5", "exit", "exited with status 5", 5}}) {
    scratch_.write("job.json", "an earlier job's");
    const Words program{job_, "steps=3", "sleep=20", "odd=1", one.argument, "hang=1"};
    const Outcome outcome =
        run(mpirun() + hwtap(on_root() + Words{"--record", scratch_ / one.how}) + program);
    // Hydra may mix in the SIGKILL with which it ends the other rank.
    EXPECT_THAT(outcome.status % 128, testing::AnyOf(one.code, GetParam() == "mpich" ? SIGKILL : one.code));
    EXPECT_THAT(outcome.err, ContainsRegex("Rank 1 on [^ ]+ ended first, after [^:]+: it " + one.words));
    EXPECT_EQ(outcome.err.find("ended first"), outcome.err.rfind("ended first"));
    EXPECT_TRUE(leaves_nothing());
    const json again =
        json::parse(run({HWTAP, "report", scratch_ / one.how, "-o", "/dev/null", "--json", "-"}).out);
    for (json job : {report(), again}) {
      json& ending = job["ending"];
      EXPECT_EQ(json({ending["how"], ending["rank"], ending["code"]}), json({one.how, 1, one.code}))
          << ending;
      EXPECT_EQ(named(job["mpi_functions"], "MPI_Allreduce")["calls"], 6);
      EXPECT_GT(job["ranks"][0]["process"]["max_rss_bytes"], 0);
      // MPICH notices a peer's death by itself, and may end the rank in its own way.
      if (GetParam() == "openmpi")
        EXPECT_THAT(job["ranks"][0]["call"], testing::AnyOf("MPI_Recv", "MPI_Allreduce"));
    }
  }
}

TEST_P(Mpi, AFatalErrorIsPutDownToItsRankAndCall) {
  compile("mpicc", {kMpiSources + "steps.c"});
  EXPECT_NE(run(mpirun() + hwtap(on_root()) + Words{job_, "odd=1", "send=99", "hang=1"}).status, 0);
  ASSERT_TRUE(eventually([&] { return report()["ending"]["how"] == "mpi_error"; })) << report()["ending"];
  EXPECT_THAT(report()["ending"]["text"], ContainsRegex("Rank 1 .* an error in MPI_Send was fatal"));
}

TEST_P(Mpi, NoRankIsBlamedWhenAllTasksAreKilled) {
  compile("mpicc", {kMpiSources + "steps.c"});
  const std::string tasks = scratch_ / "tasks";
  Process job(mpirun() + Words{"sh", "-c", "echo $$ >>" + tasks + "; exec \"$@\"", "sh"} + hwtap(on_root()) +
              Words{job_, "odd=1", "hang=1"});
  ASSERT_EQ(job.line(), "hanging");
  run({"sh", "-c", "kill -KILL $(cat " + tasks + ')'});
  ASSERT_TRUE(eventually([&] { return report()["ending"]["how"] != "unseen"; }));
  EXPECT_EQ(json({report()["ending"]["how"], report()["ending"].contains("rank")}), json({"killed", false}));
}

TEST_P(Mpi, AJobOfThreeNodesThatAbortsHasThemAllWithNoOption) {
  compile("mpicc", {kMpiSources + "steps.c"});
  const std::string place = scratch_ / "place";
  std::filesystem::create_directory(place);
  const Outcome outcome = run(mpirun(true) + Words{"env", "-C", place, HWTAP, "mpi"} + on_root() +
                              Words{job_, "odd=3", "odd_sleep=300", "steps=1", "abort=1", "hang=1"});
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("Rank 3 on n1 ended first"), HasSubstr("ranks 0-2,4-5 in MPI_Recv")));
  EXPECT_TRUE(eventually([&] { return std::filesystem::is_empty(place); }));
}

TEST_P(Mpi, TheJsonIsWholeWhileTheJobRunsAndAfterAllOfItIsKilled) {
  compile("mpicc", {kMpiSources + "steps.c"});
  Process job(Words{"unshare", "--pid", "--fork", "--kill-child", "--mount-proc"} + mpirun() +
              hwtap(on_root()) + Words{job_, "odd=1", "hang=1"});
  ASSERT_EQ(job.line(), "hanging");
  ASSERT_TRUE(eventually([&] { return report()["ranks"][0]["call"] == "MPI_Recv"; }));
  job.signal(SIGKILL);
  job.wait();
  EXPECT_EQ(report()["ending"]["how"], "unseen");
  EXPECT_THAT(report()["ending"]["text"], HasSubstr("rank 1 outside MPI; rank 0 in MPI_Recv"));
}

TEST_P(Mpi, AFullDiskOrABadPathIsToldAtTheStartAndLeavesNoBrokenFile) {
  const std::string full = scratch_ / "full";
  std::filesystem::create_directory(full);
  ASSERT_EQ(mount("tmpfs", full.c_str(), "tmpfs", 0, "size=64k"), 0);

  run({"sh", "-c", "cd " + full + "; echo an earlier job >job.json; cat /dev/zero >filling"});
  for (const std::string& path : {full + "/job.json", std::string("/proc/nowhere/job.json")}) {
    // Rank 0 says so itself, to the same stream and once it has started.
    const Outcome outcome = run(mpirun() + Words{HWTAP, "mpi", "--json", path} + on_root() +
                                Words{job_, "[ $RANK = 1 ] || echo begun >&2"});
    EXPECT_EQ(json({outcome.status, outcome.out}), json({0, "sum 1\n"}));
    EXPECT_THAT(outcome.err,
                ContainsRegex("cannot write '" + path + "'.*the job runs on.*begun.*with 2 ranks"));
    EXPECT_TRUE(!exists(path) || json::accept(contents(path))) << contents(path);
  }
  umount2(full.c_str(), MNT_DETACH);
}

TEST_P(Mpi, TheJsonGoesIntoANewDirectoryAndThroughALink) {
  std::filesystem::create_symlink("new/directory/job.json", scratch_ / "job.json");
  ASSERT_EQ(run(mpirun() + hwtap(on_root()) + Words{job_, "true"}).status, 0);
  EXPECT_EQ(run({"ls", "-A", scratch_ / "new/directory"}).out, "job.json\n");
  EXPECT_EQ(report()["ending"], nullptr);
}

}  // namespace
}  // namespace hwtap::test

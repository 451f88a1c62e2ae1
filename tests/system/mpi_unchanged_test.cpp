// A program behaves and ends the same under `hwtap mpi` as without it.
#include <filesystem>

#include "tests/support/mpi_job.hpp"

namespace hwtap::test {
namespace {

// So that a hang is a failure.
const Words kWithinAMinute{"timeout", "60"};

TEST_P(Mpi, CallbacksOfFinalizeAndErrorHandlersThatEscapeHangNothing) {
  compile("mpicxx", {kMpiSources + "endings.cpp"});
  const Outcome outcome = run(kWithinAMinute + mpirun() + hwtap(on_root()) + Words{job_});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "caught\n");
  EXPECT_EQ(report()["ranks"][0]["mpi_calls"], 3);

  // MPICH makes a callback's failure fatal, and Open MPI takes no notice.
  const Outcome failed = run(kWithinAMinute + mpirun() + hwtap(on_root()) + Words{job_, "fail"});
  EXPECT_NE(failed.status, 124);
  EXPECT_EQ(failed.status == 0, GetParam() == "openmpi") << failed.err;
}

TEST_P(Mpi, AnotherToolSeesTheProgramsCallsAndNoneOfOursWhereverItStands) {
  const std::string source = kMpiSources + "tool.c";
  const std::string tool = scratch_ / "tool.so";
  compile("mpicc", {"-shared", "-fPIC", source}, "tool.so");
  compile("mpicc", {"-c", "-DPROGRAM", source}, "main.o");
  compile("mpicc", {scratch_ / "main.o"});
  compile("mpicc", {scratch_ / "main.o", tool}, "linked");
  compile("mpicc", {scratch_ / "main.o", source}, "within");
  const Words watched = hwtap(on_root());
  for (const Words& words : {watched + Words{scratch_ / "linked"}, watched + Words{scratch_ / "within"},
                             Words{"env", "LD_PRELOAD=" + tool} + watched + Words{job_},
                             watched + Words{"sh", "-c", "LD_PRELOAD=" + tool + ":$LD_PRELOAD " + job_}}) {
    scratch_.remove("job.json");
    const Outcome outcome = run(kWithinAMinute + mpirun() + words);
    ASSERT_EQ(outcome.out, "init pcontrol barrier barrier finalize ") << words.back() << outcome.err;
    EXPECT_THAT(outcome.err, Not(HasSubstr("never called MPI_Init")));
    EXPECT_EQ(report()["ranks"][0]["mpi_calls"], 2) << words.back();
  }
}

TEST_P(Mpi, APrivateModuleFindsLargeCountsOnlyWhereMpiHasThemAndMayEndInATailCall) {
  compile("mpicc", {"-O2", "-shared", "-fPIC", kMpiSources + "module.c"}, "module.so");
  ASSERT_EQ(run({"gcc", "-DPROGRAM", kMpiSources + "module.c", "-o", job_}).status, 0);
  const Words program{job_, scratch_ / "module.so"};
  const Outcome outcome = run(mpirun() + hwtap(on_root()) + program);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, run(mpirun() + program).out);
  EXPECT_EQ(report()["ranks"][1]["mpi_calls"], 1);
}

TEST_P(Mpi, PcontrolPublishesOnlyNamesThatWerePassedAndTakesThemFromTheEndToo) {
  for (const std::string level : {"-O0", "-O2"}) {
    compile("mpicc", Words{level, kMpiSources + "controls.c"} + with_hwtap());
    const Outcome outcome = run(mpirun() + hwtap(on_root() + Words{"--record", scratch_ / level}) +
                                Words{job_, "a secret argument"});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const RegionCalls expected{{"MPI_Pcontrol", 18}, {"late 0", 4}, {"late 0/inner", 4},  {"late 1", 4},
                               {"late 1/inner", 4},  {"made 2", 2}, {"made 2/literal", 2}};
    EXPECT_EQ(region_calls(), expected) << level;
    EXPECT_GT(named(report()["regions"], "late 0")["mpi_seconds"]["min"], 0);
    EXPECT_EQ(named(report()["regions"], "late 1")["mpi_seconds"]["max"], 0);
    run({HWTAP, "report", scratch_ / level, "-o", "/dev/null", "--json", scratch_ / "again.json"});
    EXPECT_EQ(region_calls("again.json"), expected) << level;
  }
}

// Debian's Open MPI has no sessions, and its MPICH cannot spawn over UCX.
TEST_P(Mpi, SessionsAndSpawnedProcessesRunUnwatchedWithANote) {
  compile("mpicc", {kMpiSources + "dynamic.c"});
  const Words start = kWithinAMinute + mpirun() + hwtap(on_root()) + Words{job_};
  if (GetParam() == "mpich") {
    const Outcome outcome = run(start);
    EXPECT_EQ(json({outcome.status, outcome.out}), json({0, "met\n"}));
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("ran unwatched"), HasSubstr("MPI_Session_init")));
    return;
  }
  const Outcome outcome = run(start + Words{"spawn"} + hwtap(on_root()) + Words{job_, "spawn"});
  EXPECT_EQ(json({outcome.status, outcome.out}), json({0, "heard\n"})) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("MPI_Comm_spawn has started run unwatched"));
  EXPECT_EQ(report()["ranks"].size(), 2);
  EXPECT_THAT(report()["notes"].dump(), HasSubstr("MPI_Comm_spawn ran unwatched"));
}

TEST_P(Mpi, NoFailureOfOurOwnStopsTheJob) {
  const auto runs = [&](const std::string& redirection, const Words& options) {
    const Outcome outcome =
        run(kWithinAMinute + mpirun() + Words{"sh", "-c", "exec \"$@\" " + redirection, "sh"} +
            hwtap(options) + Words{job_, "true"});
    EXPECT_EQ(json({outcome.status, outcome.out}), json({0, "sum 1\n"})) << redirection << outcome.err;
  };
  // Each has something to say, and nowhere to say it.
  const Words unwritable = on_root() + Words{"--record", "/proc/nowhere"};
  for (const char* redirection : {"2>&-", "2>/dev/full"}) {
    scratch_.remove("job.json");
    runs(redirection, unwritable);
    EXPECT_THAT(report()["notes"].dump(), HasSubstr("not recorded")) << redirection;
  }
  // MPICH itself needs /dev/shm.
  if (GetParam() == "mpich") return;
  ASSERT_EQ(mount(nullptr, "/dev/shm", nullptr, MS_REMOUNT | MS_RDONLY, nullptr), 0);
  scratch_.remove("job.json");
  runs("", on_root());
  EXPECT_EQ(report()["ranks"][1]["mpi_calls"], 2);
}

TEST(NoMpi, AProgramThatNeverStartsItGetsAMessageAndEndsAsItWould) {
  if (SANITIZED) GTEST_SKIP() << "a sanitized build has no libhwtap_mpi";
  const Scratch scratch;
  const std::string script = scratch.write("script", "/bin/true; echo ran; exit 3\n");
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  for (const std::string program : {script.c_str(), "true"}) {
    // Through a pipe, whose reader waits for all that is said.
    const Outcome outcome = run({"sh", "-c", "(\"$0\" mpi $1 2>&1; echo $? >&2) | cat", HWTAP, program});
    EXPECT_EQ(outcome.err, program == script ? "3\n" : "0\n");
    EXPECT_THAT(outcome.out, testing::MatchesRegex("(ran\n)?hwtap: [^\n]* never called MPI_Init [^\n]*\n"));
  }
  const Outcome missing = run({"sh", "-c", "\"$0\" mpi /no/such/program 2>&1 | cat", HWTAP});
  EXPECT_THAT(missing.out, testing::MatchesRegex("hwtap: cannot run [^\n]*\n"));
}

TEST(NoMpi, AProgramRunsUnwatchedIfTheLibraryIsMissing) {
  const Outcome outcome =
      run({"env", "HWTAP_MPI_LIBRARY=/no/such/library", HWTAP, "mpi", "sh", "-c", "exit 3"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("runs unwatched"));
}

}  // namespace
}  // namespace hwtap::test

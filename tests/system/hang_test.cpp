// Reads that hang in the kernel, with io_uring and with worker threads.
#include <sched.h>
#include <sys/mount.h>

#include <csignal>
#include <filesystem>

#include "tests/support/sandbox.hpp"
#include "tests/support/watching.hpp"

namespace hwtap::test {
namespace {

using Await = RunningEngine::Await;

constexpr int kHungFiles = 24;

// The parameter is whether io_uring is allowed.
class Hang : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (GetParam() && !io_uring_works()) GTEST_SKIP() << "io_uring is not allowed here";
    if (!enter_namespaces(CLONE_NEWNS)) GTEST_SKIP() << "this user may not make a mount namespace";
    if (server_.emplace(Words{HUNG_FS, mount_.path(), scratch_ / "hang"}).line() != "ready") {
      GTEST_SKIP() << "FUSE cannot be mounted here: " << server_->wait().err;
    }
  }

  void TearDown() override {
    scratch_.remove("hang");
    engine_.reset();
    server_.reset();
    umount2(mount_.path().c_str(), MNT_DETACH);
  }

  RunningEngine& start() { return start_on(mount_.path(), "value"); }

  // Each file has a directory to itself, since the kernel makes the lookups in one wait for each other.
  RunningEngine& start_on(const std::string& top, const std::string& name) {
    std::string config = file_section("good", scratch_.write("good", "7")) + clock_.emplace().section();
    for (int i = 0; i < kHungFiles; ++i)
      config += file_section("h" + std::to_string(i), top + "/d" + std::to_string(i) + '/' + name);
    return engine_.emplace(Words{"--period", "20ms", "--sources", "cpu,file"}, config,
                           GetParam() ? std::function<void()>() : forbid_io_uring,
                           exists(scratch_ / "hang") ? Await::ready : Await::first_reads);
  }

  void await_hung_reads() {
    for (int i = 0; i < kHungFiles; ++i) ASSERT_EQ(server_->line(), "hung");
  }

  void expect_only_the_hung_stale() {
    for (int i = 0; i < kHungFiles; ++i)
      EXPECT_TRUE(engine_->turns("file.h" + std::to_string(i), HWTAP_STALE));
    scratch_.write("good", "8");
    EXPECT_TRUE(engine_->shows("file.good", 8));
    EXPECT_EQ(engine_->next("cpu.ctxt").status, HWTAP_OK);
  }

  Scratch scratch_;
  Scratch mount_;
  std::optional<ClockFile> clock_;
  std::optional<Process> server_;
  std::optional<RunningEngine> engine_;
};

INSTANTIATE_TEST_SUITE_P(Lanes, Hang, testing::Bool(),
                         [](const auto& way) { return way.param ? "io_uring" : "workers"; });

TEST_P(Hang, HoldsUpNeitherARunsEndNorTheOtherGroupsEdges) {
  start();
  // The reads hang from the middle of the run until the test ends, so a run that waited for them would too.
  const Outcome outcome = run({HWTAP, "run", "--segment", engine_->segment(), "-m", "file.good", "-m",
                               "file.h0", "--", "sh", "-c", "touch " + scratch_ / "hang" + "; sleep 0.2"});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, testing::ContainsRegex("file.good +7"));
  await_hung_reads();
  const Reader& reader = engine_->reader();
  EXPECT_TRUE(eventually([&] { return hwtap_sample_now(reader.get(), nullptr, 0) == HWTAP_STALE; }));
  const Metric good = reader.find("file.good");
  EXPECT_TRUE(eventually([&] { return hwtap_sample_now(reader.get(), &good, 1) == HWTAP_OK; }));
}

TEST_P(Hang, MakesOnlyItsOwnGroupStale) {
  RunningEngine& engine = start();
  EXPECT_TRUE(engine.shows("file.h0", 42));
  Watching watcher(engine.segment());
  scratch_.write("hang", "");
  await_hung_reads();
  expect_only_the_hung_stale();
  EXPECT_TRUE(watcher.reads_again());
  scratch_.remove("hang");
  EXPECT_TRUE(engine.shows("file.h0", 42));
  // No group started a second read while its first hung.
  server_->signal(SIGKILL);
  EXPECT_EQ(server_->line(), std::nullopt);
}

// FUSE files go to worker threads. To hang io_uring's own workers, ordinary files must turn into them.
TEST_P(Hang, OfMoreCallsThanIoUringHasWorkersByDefaultStarvesNothing) {
  for (int i = 0; i < kHungFiles; ++i) scratch_.write("plain/d" + std::to_string(i) + "/slow", "1");
  scratch_.link("files", "plain");
  RunningEngine& engine = start_on(scratch_ / "files", "slow");
  for (int i = 0; i < kHungFiles; ++i) {
    EXPECT_TRUE(engine.shows("engine.lane{group=file.h" + std::to_string(i) + "}", GetParam() ? 4 : 8));
  }
  scratch_.write("hang", "");
  std::filesystem::create_symlink(mount_.path(), scratch_ / "next");
  std::filesystem::rename(scratch_ / "next", scratch_ / "files");
  await_hung_reads();
  expect_only_the_hung_stale();
  scratch_.remove("hang");
  EXPECT_TRUE(engine.shows("file.h0", 42));
  EXPECT_EQ(engine.next("file.h0").value, 42);
}

TEST_P(Hang, InTheFirstReadDoesNotKeepTheEngineFromStarting) {
  scratch_.write("hang", "");
  RunningEngine& engine = start();
  expect_only_the_hung_stale();
  scratch_.remove("hang");
  EXPECT_TRUE(engine.shows("file.h0", 42));
}

TEST_P(Hang, InAFirstReadThatThenFailsIsStillWarnedOfOnce) {
  scratch_.write("hang", "");
  RunningEngine& engine = start_on(mount_.path(), "slow/inside");
  scratch_.remove("hang");
  EXPECT_TRUE(eventually([&] { return has_read_all(engine.segment()); }));
  const std::string said = engine.stop(SIGTERM).err;
  EXPECT_THAT(said, HasSubstr("/d0/slow/inside"));
  EXPECT_EQ(std::ranges::count(said, '\n'), kHungFiles) << said;
}

TEST_P(Hang, DoesNotKeepTheNameFromTheNextEngine) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    RunningEngine& engine = start();
    EXPECT_TRUE(engine.shows("file.h0", 42));
    Watching watcher(engine.segment());
    scratch_.write("hang", "");
    await_hung_reads();
    engine.process().signal(signal);
    const Words words{HWTAPD,
                      "--segment",
                      engine.segment(),
                      "--sources",
                      "file",
                      "--config",
                      scratch_.write("next.toml", clock_->section())};
    std::optional<Process> next;
    EXPECT_TRUE(eventually([&] { return next.emplace(words).line() == "ready"; }));
    EXPECT_TRUE(watcher.reads_again());
    scratch_.remove("hang");
    EXPECT_EQ(engine.stop(signal).status, signal == SIGKILL ? 128 + SIGKILL : 0);
  }
}

}  // namespace
}  // namespace hwtap::test

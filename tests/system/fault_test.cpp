// Faults of the engine, its readers and its surroundings. docs/faults.md has what a reader sees in each.
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <cmath>
#include <deque>
#include <filesystem>
#include <fstream>
#include <random>

#include "shm/clock.hpp"
#include "tests/support/sandbox.hpp"
#include "tests/support/watching.hpp"

namespace hwtap::test {
namespace {

namespace fs = std::filesystem;

class Fault : public testing::Test {
 protected:
  void TearDown() override { umount2(place_.path().c_str(), MNT_DETACH); }

  Words command(const std::string& more = "") const {
    return {HWTAPD,      "--segment", segment_,
            "--sources", "cpu,file",  "--period",
            "10ms",      "--config",  files_.write("hwtap.toml", clock_.section() + more)};
  }

  void start(const std::string& more = "", const std::function<void()>& prepare = {}) {
    engine_.reset();
    ASSERT_EQ(engine_.emplace(command(more), prepare).line(), "ready") << engine_->wait().err;
    await_first_reads();
  }

  void await_first_reads() const {
    EXPECT_TRUE(eventually([&] { return has_read_all(segment_); }));
  }

  Outcome stop() {
    engine_->signal(SIGTERM);
    return engine_->wait();
  }

  bool mount_tmpfs(const std::string& size) {
    return enter_namespaces(CLONE_NEWNS) &&
           mount("none", place_.path().c_str(), "tmpfs", 0, ("size=" + size).c_str()) == 0;
  }

  void pause_up_to(std::int64_t most_ns) {
    std::this_thread::sleep_for(std::chrono::nanoseconds(random_() % most_ns));
  }

  // Before any thread is started, since a user namespace needs that.
  bool has_namespaces_ = enter_namespaces(CLONE_NEWNS);
  std::mt19937_64 random_{20};
  ClockFile clock_;
  Scratch files_;
  Scratch place_{"/dev/shm"};
  std::string segment_ = place_ / "segment";
  std::optional<Process> engine_;
};

TEST_F(Fault, AnEngineKilledOrStoppedAtAThousandMoments) {
  const std::int64_t began_ns = monotonic_ns();
  start();
  const std::int64_t start_up_ns = std::min<std::int64_t>(monotonic_ns() - began_ns, 50'000'000);
  Watching watcher(segment_);
  const Words words = command();
  // Only an engine that was held up for 0.9 s shows its segment before its first reads.
  bool held_up = false;
  std::int64_t launched_ns = monotonic_ns();
  const auto note_age = [&] { held_up |= monotonic_ns() - launched_ns >= 900'000'000; };
  // Under a sanitizer, a process takes ten times as long to start.
  for (int moment = 1; moment <= (SANITIZED ? 100 : 1000) && !HasFailure(); ++moment) {
    SCOPED_TRACE(moment);
    engine_.reset();
    note_age();
    launched_ns = monotonic_ns();
    engine_.emplace(words);
    if (random_() % 2 == 0) ASSERT_EQ(engine_->line(), "ready") << engine_->wait().err;
    pause_up_to(start_up_ns);
    const int signal = std::array{SIGKILL, SIGSTOP, SIGTERM}[random_() % 3];
    engine_->signal(signal);
    // Whatever has the name is whole.
    const bool was_read = has_read_all(segment_);
    hwtap_reader* reader = nullptr;
    std::size_t count = 0;
    EXPECT_THAT(hwtap_open(segment_.c_str(), &reader), testing::AnyOf(HWTAP_OK, HWTAP_ERROR_NO_ENGINE));
    if (reader != nullptr) {
      EXPECT_EQ(hwtap_list(reader, "file.clock{key=*}", nullptr, 0, &count), HWTAP_OK);
      note_age();
      EXPECT_TRUE(count == 32 || (count == 0 && held_up && !was_read)) << count;
    }
    hwtap_close(reader);
    if (moment % 100 == 0) EXPECT_TRUE(watcher.sees_nothing_live());
    if (signal == SIGSTOP) {
      engine_->signal(SIGCONT);
      EXPECT_TRUE(watcher.reads_again());
    }
  }
  start();
  EXPECT_TRUE(watcher.reads_again());
  EXPECT_EQ(stop().status, 0);
  EXPECT_TRUE(fs::is_empty(place_.path()));
}

TEST_F(Fault, OfTwoEnginesThatRaceExactlyOneStarts) {
  start();
  Watching watcher(segment_);
  const Words words = command();
  stop();
  for (int round = 0; round < 50; ++round) {
    Process first(words);
    pause_up_to(500'000);
    Process second(words);
    const bool first_won = first.line() == "ready";
    ASSERT_NE(first_won, second.line() == "ready");
    EXPECT_TRUE(refused((first_won ? second : first).wait(), 1, {"already running"}));
    EXPECT_TRUE(watcher.reads_again());
  }
}

TEST_F(Fault, CheckRefusesANameThatNoEngineCouldHave) {
  start();
  const auto check = [](const std::string& name) { return run({HWTAPD, "check", "--segment", name}); };
  EXPECT_EQ(check(segment_).status, 0);
  EXPECT_TRUE(refused(check(files_ / "none/segment"), 1, {"No such file"}));
  EXPECT_TRUE(refused(check(files_.path()), 1, {"is a directory"}));
  EXPECT_TRUE(refused(check(files_.write("notes", "mine")), 1, {"left alone"}));
}

TEST_F(Fault, RemovedNamesArePutBack) {
  start("[source.cpu]\nperiod = '1h'");
  Watching watcher(segment_);
  const std::string lock = segment_ + ".lock";
  for (const Words& names : {Words{segment_}, Words{lock}, Words{segment_, lock}}) {
    for (const std::string& name : names) fs::remove(name);
    ASSERT_TRUE(eventually([&] { return exists(segment_) && exists(lock); }));
    EXPECT_TRUE(watcher.reads_again());
    const Reader fresh(segment_);
    EXPECT_TRUE(eventually([&] { return fresh.read(fresh.find("cpu.ctxt")).status == HWTAP_OK; }));
  }
  EXPECT_TRUE(refused(run(command()), 1, {"already running"}));
  EXPECT_EQ(stop().status, 0);
  EXPECT_TRUE(fs::is_empty(place_.path()));
}

TEST_F(Fault, AnEngineWhoseNamesWereTakenMeanwhileGivesWay) {
  start();
  Watching watcher(segment_);
  engine_->signal(SIGSTOP);
  EXPECT_TRUE(watcher.sees_nothing_live());
  fs::remove(segment_);
  fs::remove(segment_ + ".lock");
  Process second(command());
  ASSERT_EQ(second.line(), "ready");
  engine_->signal(SIGCONT);
  const Outcome first = engine_->wait();
  EXPECT_EQ(first.status, 1);
  EXPECT_THAT(first.err, HasSubstr("another engine has taken its name"));
  EXPECT_TRUE(watcher.reads_again());
  EXPECT_TRUE(refused(run(command()), 1, {"already running"}));
}

TEST_F(Fault, AFileSystemOfAnySizeGivesAnEngineOrItsReason) {
  int started = 0;
  for (int kibibytes = 4; kibibytes <= 128; kibibytes += 4) {
    SCOPED_TRACE(kibibytes);
    if (!mount_tmpfs(std::to_string(kibibytes) + 'k')) GTEST_SKIP() << "this user may not mount";
    if (engine_.emplace(command()).line() == "ready") {
      ++started;
      await_first_reads();
      if (!Reader(segment_).list("file.clock").empty()) Watching{segment_};
      EXPECT_EQ(stop().status, 0);
    } else {
      EXPECT_TRUE(refused(engine_->wait(), 1, {"No space left", "--segment"}));
    }
    EXPECT_TRUE(fs::is_empty(place_.path()));
    umount2(place_.path().c_str(), MNT_DETACH);
  }
  EXPECT_THAT(started, AllOf(testing::Gt(0), testing::Lt(32)));
}

TEST_F(Fault, AFileSystemThatFillsUpStopsNoReader) {
  if (!mount_tmpfs("2m")) GTEST_SKIP() << "this user may not mount";
  start();
  Watching watcher(segment_);
  std::ofstream(place_ / "filler") << std::string(2 << 20, 'x');
  fs::remove(segment_);
  const std::string errors = "/proc/" + std::to_string(engine_->pid()) + "/fd/2";
  EXPECT_TRUE(eventually([&] { return contents(errors).find("No space left") != std::string::npos; }));
  EXPECT_TRUE(watcher.reads_again());
  fs::remove(place_ / "filler");
  ASSERT_TRUE(eventually([&] { return exists(segment_); }));
  EXPECT_TRUE(watcher.reads_again());
  EXPECT_EQ(std::ranges::count(stop().err, '\n'), 1);
}

TEST_F(Fault, ReadersKilledOrStoppedHoldUpNobody) {
  start();
  Watching steady(segment_);
  Watching stopped(segment_);
  for (int round = 0; round < (SANITIZED ? 20 : 100) && !HasFailure(); ++round) {
    Watching killed(segment_);
    pause_up_to(1'000'000);
    stopped.signal(SIGSTOP);
    killed.kill();
    // The ring has eight slots, and is lapped meanwhile.
    for (int sample = 0; sample < 10; ++sample) EXPECT_TRUE(steady.reads_again());
    stopped.signal(SIGCONT);
    EXPECT_TRUE(stopped.reads_again());
  }
}

TEST_F(Fault, AForkedReaderFollowsTheNextEngine) {
  if (SANITIZED) GTEST_SKIP() << "a sanitizer's allocator does not survive a fork beside a busy thread";
  start();
  Watching watcher(segment_);
  watcher.order('f');
  EXPECT_TRUE(watcher.reads_again());
  start();
  EXPECT_TRUE(watcher.reads_again());
}

TEST_F(Fault, ReadersInOtherNamespacesSeeTheEngineLiveAndThenDead) {
  start();
  const Words unshare{"unshare", "--fork", "--kill-child"};
  if (run(unshare + Words{"--user", "--map-root-user", "--time", "--pid", "true"}).status != 0 ||
      !has_namespaces_) {
    GTEST_SKIP() << "this user may not make these namespaces";
  }
  std::deque<Watching> watchers;
  for (const Words& kind : {Words{"--pid", "--mount-proc"}, Words{"--user", "--map-root-user"},
                            Words{"--time", "--monotonic=100000"}, Words{"--time", "--monotonic=-5"}}) {
    watchers.emplace_back(segment_, unshare + kind);
  }
  // ThreadSanitizer's own thread is lost in a fork.
  if (!SANITIZED) watchers.emplace_back(segment_).order('t');
  for (Watching& watcher : watchers) EXPECT_TRUE(watcher.reads_again());
  engine_.reset();
  for (Watching& watcher : watchers) EXPECT_TRUE(watcher.sees_nothing_live());
  ASSERT_EQ(engine_.emplace(unshare + Words{"--time", "--monotonic=777"} + command()).line(), "ready");
  for (Watching& watcher : watchers) EXPECT_TRUE(watcher.reads_again());
}

TEST_F(Fault, AReaderThatCannotAskForItsClockNeverTakesADeadEngineForLive) {
  if (SANITIZED) GTEST_SKIP() << "a sanitizer needs /proc";
  const Words behind{"--time", "--monotonic=-10"};
  const Words unshare{"unshare", "--fork", "--mount"};
  if (run(unshare + behind + Words{"true"}).status != 0)
    GTEST_SKIP() << "this user may not make these namespaces";
  start();
  const Words get{"sh", "-c",
                  "mount -t tmpfs none /proc && LD_LIBRARY_PATH=" BUILD_DIR "/lib exec " HWTAP
                  " get cpu.ctxt --segment " +
                      segment_};
  EXPECT_THAT(run(unshare + get).out, testing::ContainsRegex("cpu.ctxt +[0-9]"));
  engine_.reset();
  EXPECT_THAT(run(unshare + behind + get).out, testing::ContainsRegex("cpu.ctxt +stale"));
}

TEST_F(Fault, ANamespaceMadeForChildrenDoesNotMoveTheirParentsClock) {
  const pid_t child = fork();
  if (child == 0) {
    const std::int64_t before_ns = shm::namespace_offset_ns();
    if (before_ns != 0 || unshare(CLONE_NEWTIME) != 0) _exit(77);
    std::ofstream("/proc/self/timens_offsets") << "monotonic 100000 0\n";
    _exit(shm::known_namespace_offset_ns() == 0 ? 0 : 1);
  }
  int status = 0;
  waitpid(child, &status, 0);
  if (WEXITSTATUS(status) == 77)
    GTEST_SKIP() << "it takes the first time namespace, and the right to make another";
  EXPECT_EQ(status, 0);
}

TEST_F(Fault, WithNoIoUringAndNoLockedMemoryFilesAreStillRead) {
  const auto no_locked_memory = [] {
    const rlimit none{};
    setrlimit(RLIMIT_MEMLOCK, &none);
    // Root is exempt from the limit, but not in a user namespace.
    (void)unshare(CLONE_NEWUSER);
  };
  for (const auto& prepare : {std::function<void()>(forbid_io_uring), {no_locked_memory}}) {
    start("", prepare);
    EXPECT_TRUE(Watching(segment_).reads_again());
    EXPECT_EQ(stop().status, 0);
  }
}

TEST_F(Fault, AnyLimitOnDescriptorsGivesAnEngineOrItsReason) {
  if (SANITIZED) GTEST_SKIP() << "a sanitizer needs descriptors of its own";
  std::string files;
  for (int i = 0; i < 8; ++i) files += file_section('f' + std::to_string(i), files_.write("seven", "7"));
  for (rlim_t most = 4; most <= 24; ++most) {
    SCOPED_TRACE(most);
    const auto limit = [most] {
      close_range(3, ~0U, 0);
      const rlimit few{most, most};
      setrlimit(RLIMIT_NOFILE, &few);
    };
    if (engine_.emplace(command(files), limit).line() != "ready") {
      EXPECT_LT(most, 10U);
      EXPECT_THAT(engine_->wait().err, AllOf(HasSubstr("Too many open files"), Not(HasSubstr("--segment"))));
      continue;
    }
    await_first_reads();
    const Reader reader(segment_);
    bool short_of_some = false;
    for (const Metric metric : reader.list("file.f*")) {
      const Value value = reader.read(metric);
      EXPECT_TRUE(value.value == 7 || std::isnan(value.value));
      short_of_some |= value.status == HWTAP_UNAVAILABLE;
    }
    if (most == 24) Watching{segment_};
    const Outcome outcome = stop();
    EXPECT_EQ(outcome.status, 0);
    if (short_of_some || reader.list("cpu.ctxt").empty())
      EXPECT_THAT(outcome.err, HasSubstr("raise ulimit -n"));
  }
}

}  // namespace
}  // namespace hwtap::test

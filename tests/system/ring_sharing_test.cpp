// How a process's rings reach a follower: the pool, the doorbell, and what is left when they fail.
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <filesystem>
#include <map>

#include "consumers/stream/marks/mark_feed.hpp"
#include "shm/marks/pool_layout.hpp"
#include "tests/support/running_engine.hpp"

extern "C" hwtap_status hwtap_private_send_marks(const char* directory);

namespace hwtap::test {
namespace {

struct MarkTally : stream::Sink {
  void name(std::uint32_t /*parent*/, std::string_view text) override { names.emplace_back(text); }
  void mark(const model::Mark& mark) override {
    if (mark.kind == model::MarkKind::end) ++calls[names.at(mark.name)];
    if (mark.kind == model::MarkKind::unfinished) ++unfinished[names.at(mark.name)];
    latest_ns = std::max(latest_ns, mark.time_ns);
  }
  void loss(const model::Loss& loss) override {
    lost += loss.marks;
    if (loss.calls > 0) calls[names.at(loss.name)] += loss.calls;
  }

  std::vector<std::string> names{""};
  std::map<std::string, std::int64_t> calls;
  std::map<std::string, std::int64_t> unfinished;
  std::uint64_t lost = 0;
  std::int64_t latest_ns = 0;
};

void pass_through(const char* name, int times) {
  for (int i = 0; i < times; ++i) const Region region(name);
}

long minor_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

class RingSharing : public testing::Test {
 protected:
  using Seen = stream::MarkFeed::Seen;

  Outcome run_marking(const Words& words) const {
    return run(Words{"env", "HWTAP_MARKS=" + directory_} + words);
  }

  // A child of fork, whose status is what `body` returns.
  pid_t start_child(const std::function<int()>& body, bool is_followed = true) const {
    const pid_t child = fork();
    if (child != 0) return child;
    if (is_followed) setenv("HWTAP_MARKS", directory_.c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
    _exit(body());
  }

  static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, WUNTRACED);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  bool bell_rings() const {
    pollfd bell{.fd = feed_.doorbell(), .events = POLLIN};
    return poll(&bell, 1, 0) == 1;
  }

  void deliver() {
    std::vector<stream::Drain*> drains;
    feed_.add_drains(drains);
    for (stream::Drain* drain : drains) drain->deliver(model::kLatestNs);
  }

  model::End finish() {
    model::End end{.time_ns = monotonic_ns()};
    feed_.seal(end);
    deliver();
    return end;
  }

  std::string notice_path() const { return directory_ + "/.pool"; }

  Descriptor open_pool() const {
    const std::string notice = std::filesystem::read_symlink(notice_path());
    return Descriptor(open(notice.substr(notice.find('/')).c_str(), O_RDWR | O_CLOEXEC));
  }

  long pool_bytes() const {
    struct stat status {};
    fstat(open_pool().get(), &status);
    return status.st_blocks * 512;
  }

  Scratch scratch_;
  std::string directory_ = scratch_ / ".";
  MarkTally tally_;
  stream::MarkFeed feed_{directory_, tally_};
};

class RingPool : public RingSharing {
 protected:
  void SetUp() override {
    if (contents("/proc/sys/vm/overcommit_memory").starts_with('2')) GTEST_SKIP() << "overcommit is strict";
  }
};

TEST_F(RingPool, AProgramThatNeverMarksIsNotSeenAndLeavesNothing) {
  const long before = pool_bytes();
  ASSERT_EQ(run_marking({MARKING_THREADS, "3", "0"}).status, 0);
  EXPECT_FALSE(bell_rings());
  feed_.collect();
  EXPECT_EQ(feed_.seen(), Seen::nothing);
  EXPECT_EQ(pool_bytes(), before);
  EXPECT_THAT(finish().notes, testing::IsEmpty());
}

TEST_F(RingSharing, EachWayOfSharingRingsTheBellUntilTheNextCollect) {
  int calls = 0;
  // Without the pool a ring goes through the socket, and without that too it is a file.
  for (const char* removed : {"nothing", ".pool", ".socket"}) {
    SCOPED_TRACE(removed);
    std::filesystem::remove(directory_ + '/' + removed);
    if (!std::filesystem::exists(directory_ + "/.socket")) std::filesystem::remove(directory_ + "/.unseen");
    ASSERT_EQ(run_marking({MARKING_THREADS, "11", "5"}).status, 0);
    EXPECT_TRUE(bell_rings());
    feed_.collect();
    EXPECT_FALSE(bell_rings());
    EXPECT_EQ(feed_.seen(), Seen::marks);
    deliver();
    EXPECT_EQ(tally_.calls["work"], calls += 11 * 5);
  }
  finish();
  EXPECT_EQ(tally_.lost, 0U);
}

TEST_F(RingPool, GivesBackTheMemoryOfProcessesThatHaveEnded) {
  const long before = pool_bytes();
  ASSERT_EQ(run_marking({MARKING_THREADS, "100", "7"}).status, 0);
  EXPECT_GT(pool_bytes(), before);
  EXPECT_TRUE(eventually([&] { return feed_.collect(), pool_bytes() == before; }));
  finish();
  EXPECT_EQ(tally_.calls["work"], 100 * 7);
}

TEST_F(RingPool, CannotBeCutShort) {
  EXPECT_EQ(ftruncate(open_pool().get(), 0), -1);
  EXPECT_EQ(errno, EPERM);
}

TEST_F(RingPool, ANoticeThatLeadsToAnotherFileLeavesThatFileAlone) {
  const std::string notice = std::filesystem::read_symlink(notice_path());
  const std::string text(4 << 20, 'x');
  const Scratch elsewhere;
  const Descriptor other(open(elsewhere.write("other", text).c_str(), O_RDWR | O_CLOEXEC));
  std::filesystem::remove(notice_path());
  std::filesystem::create_symlink(notice.substr(0, notice.rfind('/') + 1) + std::to_string(other.get()),
                                  notice_path());
  ASSERT_EQ(run_marking({MARKING_THREADS, "2", "3"}).status, 0);
  finish();
  EXPECT_EQ(tally_.calls["work"], 2 * 3);
  EXPECT_TRUE(contents(elsewhere / "other") == text);
}

TEST_F(RingPool, ADamagedStackEndsAndIsReported) {
  ASSERT_EQ(run_marking({MARKING_THREADS, "1", "3"}).status, 0);
  const auto damage = [&](std::uint64_t offset, std::uint64_t word) {
    ASSERT_EQ(pwrite(open_pool().get(), &word, sizeof word, static_cast<off_t>(offset)), 8);
    feed_.collect();
  };
  damage(shm::kSlotBytes + offsetof(shm::MarkRing, earlier_slot), 1);  // a loop
  damage(offsetof(shm::PoolHeader, newest_slot), UINT64_MAX);
  damage(offsetof(shm::PoolHeader, newest_slot), 99);  // a slot with no ring
  EXPECT_THAT(finish().notes,
              testing::Contains(HasSubstr("3 threads or processes could not even be counted")));
  EXPECT_EQ(tally_.calls["work"], 3);
}

TEST_F(RingSharing, AChildOfForkHasItsOwnRingAndExecEndsOne) {
  const pid_t child = start_child([&] {
    hwtap_region_begin("parent");
    // It stays until this process ends, and must not keep this one's ring open.
    status_of(start_child([] {
      pass_through("child", 4);
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      return raise(SIGSTOP);
    }));
    pass_through("after", 2);
    execlp("sleep", "sleep", "600", nullptr);
    return 1;
  });
  // The process lives on, so only the end of its ring can close the region.
  EXPECT_TRUE(eventually([&] { return feed_.collect(), deliver(), tally_.unfinished.contains("parent"); }));
  EXPECT_EQ(waitpid(child, nullptr, WNOHANG), 0);
  kill(child, SIGKILL);
  status_of(child);
  EXPECT_EQ(tally_.calls, (std::map<std::string, std::int64_t>{{"after", 2}, {"child", 4}}));
}

TEST_F(RingSharing, MarksFromAnotherTimeNamespaceAreOnTheFollowersClock) {
  const Words shifted{"unshare", "--time", "--fork", "--monotonic=86400"};
  if (run(shifted + Words{"true"}).status != 0) GTEST_SKIP() << "it takes the right to make a time namespace";
  const std::int64_t before_ns = monotonic_ns();
  ASSERT_EQ(run_marking(shifted + Words{MARKING_THREADS, "2", "3"}).status, 0);
  feed_.collect();
  deliver();
  EXPECT_EQ(tally_.calls["work"], 2 * 3);
  EXPECT_THAT(tally_.latest_ns, testing::AllOf(testing::Gt(before_ns), testing::Lt(monotonic_ns())));
}

// A ring has 192 pages of entries. A few faults may come from elsewhere, such as the stack.
constexpr int kFewFaults = 8;

int faults_in_a_ring_of_marks() {
  const long before = minor_faults();
  pass_through("work", 20'000);
  return static_cast<int>(std::min(minor_faults() - before, 255L));
}

TEST_F(RingPool, OnceTheFollowerHasARingItsMarksTakeNoPageFaults) {
  if (SANITIZED) GTEST_SKIP() << "a sanitizer's own memory takes page faults";
  const pid_t child = start_child([] {
    pass_through("work", 1);
    return raise(SIGSTOP) == 0 ? faults_in_a_ring_of_marks() : 255;
  });
  status_of(child);
  const bool may_read_child(Descriptor(open(("/proc/" + std::to_string(child) + "/mem").c_str(), O_RDONLY)));
  feed_.collect();  // the first that sees marks leaves the pages to the next
  feed_.collect();
  kill(child, SIGCONT);
  const int faults = status_of(child);
  if (!may_read_child) GTEST_SKIP() << "it takes the right to read a child's memory";
  EXPECT_THAT(faults, testing::AllOf(testing::Ge(0), testing::Le(kFewFaults)));
}

TEST_F(RingSharing, MarksTakeNoPageFaultsWithNoFollowerOrWithOneInTheProcess) {
  if (SANITIZED) GTEST_SKIP() << "a sanitizer's own memory takes page faults";
  const std::string no_engine = scratch_ / "no engine";
  for (const std::string_view follows : {"never", "before the first mark", "after it"}) {
    const auto body = [&] {
      std::optional<Follower> follower;
      if (follows == "before the first mark") follower.emplace(Words(), 0, no_engine.c_str());
      pass_through("work", 1);
      if (follows == "after it") follower.emplace(Words(), 0, no_engine.c_str());
      return faults_in_a_ring_of_marks();
    };
    EXPECT_THAT(status_of(start_child(body, false)), testing::AllOf(testing::Ge(0), testing::Le(kFewFaults)))
        << follows;
  }
}

TEST_F(RingSharing, AFollowerThatJoinsAnUnfollowedThreadGetsEveryLaterMark) {
  const auto body = [&] {
    pass_through("work", 1000);
    Follower follower({}, 0, (scratch_ / "no engine").c_str());
    pass_through("work", 5000);
    const bool has_lost_none = follower.summary().find("lost") == std::string::npos;
    return follower.totals("work").calls == 5000 && has_lost_none ? 0 : 1;
  };
  EXPECT_EQ(status_of(start_child(body, false)), 0);
}

TEST_F(RingSharing, ARingThatIsSentLaterAccountsForTheMarksMadeWithNoFollower) {
  for (const auto& [name, times] : {std::pair("few", 10), std::pair("many", 1000)}) {
    const auto body = [&, name = name, times = times] {
      pass_through(name, times);
      const hwtap_status status = hwtap_private_send_marks(directory_.c_str());
      pass_through(name, 500);
      std::thread(pass_through, "thread", 7).join();
      return status == HWTAP_OK ? 0 : 1;
    };
    ASSERT_EQ(status_of(start_child(body, false)), 0);
  }
  finish();
  EXPECT_EQ(tally_.calls,
            (std::map<std::string, std::int64_t>{{"few", 510}, {"many", 1500}, {"thread", 14}}));
  EXPECT_EQ(tally_.lost, 2 * 1000U);
}

}  // namespace
}  // namespace hwtap::test

// Real causes of slow requests, planted one by one, at each level of evidence.
#include <linux/magic.h>
#include <sys/statfs.h>

#include <filesystem>
#include <fstream>

#include "tests/support/delayed_run.hpp"

namespace hwtap::test {
namespace {
namespace blame {

using nlohmann::json;

// A sanitizer's own work delays the requests more than some causes do, so there a run need only be sound.
constexpr int kRuns = SANITIZED ? 1 : 20;

struct Expected {
  std::string cause;
  json who;
  std::string call;
};

bool is_first(const DelayedRun& report, const Expected& expected) {
  // Where shootdowns do not double a request's time, its usual work rightly comes before them.
  const bool follows_usual_work = expected.cause == "tlb_shootdown" &&
                                  report.cause(0)["cause"] == "own_code" &&
                                  report.marks()["text"] != "its own code";
  const json first = report.cause(follows_usual_work ? 1 : 0);
  return first["cause"] == expected.cause && first["who"] == expected.who &&
         (expected.who.is_null() || report.culprit == 0 || first.value("tid", 0) == report.culprit) &&
         (expected.call.empty() || first.value("call", "").starts_with(expected.call));
}

void expect_sound(const DelayedRun& report) {
  const json marks = report.marks();
  if (marks.empty()) return;
  double seconds = 0;
  for (const json& cause : marks["causes"]) seconds += cause["seconds"].get<double>();
  EXPECT_NEAR(seconds, marks["mean_seconds"].get<double>() * marks["count"].get<double>(), 1e-6) << marks;
  EXPECT_EQ(marks["worst"].size(), std::min(marks["count"].get<int>(), 10));
  EXPECT_EQ(marks["worst"][0]["seconds"], report.summary["regions"][0]["percentiles"]["max"]);
  // The program's own clock readings lie within the region's.
  if (report.summary["lost_marks"] == 0) EXPECT_GE(marks["count"], report.slow_requests);
}

void expect_first(const Words& arguments, const std::string& evidence, const Expected& expected,
                  const Words& launcher = {}, int runs = kRuns) {
  int wrong = 0;
  std::string texts;
  for (int count = 0; count < runs; ++count) {
    const DelayedRun report = delayed_run(arguments, launcher);
    expect_sound(report);
    if (report.evidence() == evidence && is_first(report, expected)) continue;
    ++wrong;
    texts += report.text;
  }
  std::printf("%s by %s: first in %d runs of %d\n", expected.cause.c_str(), evidence.c_str(), runs - wrong,
              runs);
  // A busy host is a true cause too, of which a test can only ask that it be rare.
  if (!SANITIZED) EXPECT_LE(wrong, (runs + 4) / 5) << texts;
}

void expect_named(const char* planted, const Expected& expected) {
  REQUIRE_BPF();
  REQUIRE_TWO_CPUS();
  expect_first({DELAYED, planted, "0.15", "5"}, "kernel", expected);
}

TEST(Alone, TheTimelineNamesAProcessThatPreempts) { expect_named("process", {"preempted", "burner"}); }
TEST(Alone, TheTimelineNamesASiblingThread) { expect_named("thread", {"preempted", "sibling"}); }
TEST(Alone, TheTimelineNamesTheHolderOfAMutex) { expect_named("mutex", {"blocked", "holder", "futex"}); }
TEST(Alone, TheTimelineFindsMinorFaults) { expect_named("faults", {"page_faults"}); }
TEST(Alone, TheTimelineNamesASlowSystemCall) { expect_named("call", {"system_call", nullptr, "getrandom"}); }
TEST(Alone, TheTimelineFindsAFork) { expect_named("fork", {"system_call", nullptr, "clone"}); }
TEST(Alone, TheTimelineSaysThatItWasTheProgramsOwnCode) { expect_named("computing", {"own_code"}); }

TEST(Alone, TheTimelineNamesTheSenderOfShootdowns) {
  if (contents("/proc/interrupts").find("TLB:") == std::string::npos)
    GTEST_SKIP() << "this CPU flushes with no interrupt";
  expect_named("shootdown", {"tlb_shootdown", "unmapper"});
}

TEST(Alone, TheTimelineFindsAnFsync) {
  struct statfs disk {};
  if (statfs(".", &disk) != 0 || disk.f_type == TMPFS_MAGIC) GTEST_SKIP() << "the build is not on a disk";
  expect_named("fsync", {"io", nullptr, "fsync"});
}

TEST(Alone, TheTimelineFindsAQuota) {
  REQUIRE_BPF();
  const LimitedGroup group("cpu", 0.3);
  if (!group) GTEST_SKIP() << "this user may not make a control group";
  expect_first(group.launcher() + Words{DELAYED, "none", "0.25", "5"}, "kernel", {"throttled"});
}

TEST(Alone, TheMainCauseIsWhatAUsualCallLacks) {
  REQUIRE_BPF();
  REQUIRE_TWO_CPUS();
  if (SANITIZED) GTEST_SKIP() << "a sanitizer is another cause";
  for (const auto& [planted, words] : {std::pair("sleepy,computing,guarded", "its own code"),
                                       {"reads", "system call"},
                                       {"socket", "until 'backend'"}}) {
    EXPECT_TRUE(in_some_run(
        [cause = planted] {
          return real_run({DELAYED, cause, "0.4", "20"});
        },
        [text = words](const RealRun& report) {
          return report.summary["marks"][0]["text"].get<std::string>().find(text) != std::string::npos;
        }));
  }
}

TEST(Alone, TwoCausesInOneRunAreBothFound) {
  REQUIRE_BPF();
  REQUIRE_TWO_CPUS();
  if (SANITIZED) GTEST_SKIP() << "a sanitizer is a third cause";
  EXPECT_TRUE(in_some_run(
      [] {
        return real_run({DELAYED, "mutex,faults", "0.3", "7"});
      },
      [](const RealRun& report) {
        const json causes = report.summary["marks"][0]["causes"];
        return std::set<json>{causes[0]["cause"], causes[1]["cause"]} ==
               std::set<json>{"blocked", "page_faults"};
      }));
}

// The burner is busy all the time, but on another CPU.
TEST(Alone, ANeighbourBesideTheRequestsIsNeverBlamed) {
  REQUIRE_BPF();
  REQUIRE_TWO_CPUS();
  const Hog neighbour(pinned_to(real_cpus().front()), "neighbour");
  const DelayedRun report =
      delayed_run(pinned_to(real_cpus().back()) + Words{DELAYED, "computing", "0.3", "5"});
  EXPECT_EQ(report.evidence(), "kernel");
  for (const json& cause : report.marks().value("causes", json()))
    EXPECT_NE(cause["who"], "neighbour") << report.text;
}

const std::array<std::pair<const char*, const char*>, 4> kUnprivilegedCauses{
    {{"thread", "preempted"}, {"mutex", "blocked"}, {"faults", "page_faults"}, {"computing", "own_code"}}};

TEST(Alone, AnOrdinaryUserTellsFourCausesApartByItsOwnSwitches) {
  REQUIRE_TWO_CPUS();
  if (std::stoi(contents("/proc/sys/kernel/perf_event_paranoid")) > 2) GTEST_SKIP() << "perf is refused here";
  const DelayedForAll program;
  const Words user = geteuid() == 0 ? as_nobody() : Words();
  for (const auto& [planted, cause] : kUnprivilegedCauses)
    expect_first(program.words({planted, "0.15", "5"}), "switches", {cause}, user, std::min(kRuns, 5));
  EXPECT_THAT(
      unwrapped(delayed_run(program.words({"thread", "0.1", "5"}), user).text),
      AllOf(HasSubstr("Evidence: the thread's own switches"), HasSubstr("For who did it, run as root")));
}

TEST(Alone, AccountsAloneTellFourCausesApart) {
  REQUIRE_TWO_CPUS();
  for (const auto& [planted, cause] : kUnprivilegedCauses)
    expect_first({"--evidence", "accounts", DELAYED, planted, "0.8", "45"}, "accounts", {cause}, {},
                 std::min(kRuns, 3));
}

TEST(Alone, TheRightTaskIsNamedFromWithinPidAndTimeNamespaces) {
  REQUIRE_BPF();
  const Words apart{"unshare", "--pid", "--fork", "--mount-proc", "--time", "--monotonic=100000"};
  if (run(apart + Words{"true"}).status != 0) GTEST_SKIP() << "this user may not make the namespaces";
  const Words program{DELAYED, "thread", "0.15", "5"};
  expect_first(program, "kernel", {"preempted", "sibling"}, apart, std::min(kRuns, 3));
  // With only the program inside, its own ids are not hwtap's.
  EXPECT_TRUE(in_some_run([&] { return real_run(apart + program); },
                          [](const RealRun& report) {
                            const json marks = report.summary["marks"][0];
                            return marks["causes"][0]["who"] == "sibling" &&
                                   marks["causes"][0]["pid"] == marks["worst"][0]["thread"] &&
                                   marks["causes"][0]["pid"] != 1;
                          }));
}

TEST(Alone, ARecordingGivesTheSameBlameAndKeepsOtherUsersNamesOut) {
  REQUIRE_BPF();
  if (geteuid() != 0) GTEST_SKIP() << "it takes a second user";
  const Scratch scratch;
  const Words here = pinned_to(real_cpus().back());
  const Hog hog(as_nobody() + here, "secret-name");
  for (const bool keeps_names : {false, true}) {
    const std::string path = scratch / (keeps_names ? "named.hwtap" : "plain.hwtap");
    ASSERT_EQ(run(Words{HWTAP, "record", "-o", path} + (keeps_names ? Words{"--all-names"} : Words()) + here +
                  Words{DELAYED, "none", "0.2", "5"})
                  .status,
              0);
    ASSERT_EQ(run({HWTAP, "report", path, "-o", path + ".html", "--json", path + ".json"}).status, 0);
    const json first = json::parse(contents(path + ".json"))["marks"][0]["causes"][0];
    EXPECT_EQ(first["cause"], "preempted");
    EXPECT_EQ(first["pid"], hog.pid());
    EXPECT_EQ(first["who"], keeps_names ? json("secret-name") : json());
    EXPECT_EQ(run({"sh", "-c", R"(tail -c +13 "$0" | zstd -d | grep -q secret-name)", path}).status,
              keeps_names ? 0 : 1);
    for (const std::string& file : {path, path + ".html", path + ".json"})
      EXPECT_EQ(std::filesystem::status(file).permissions(), std::filesystem::perms(0600)) << file;
  }
}

}  // namespace blame
}  // namespace
}  // namespace hwtap::test

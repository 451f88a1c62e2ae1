// hwtap run and hwtap compare.
#include <sched.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;

class Run : public testing::Test {
 protected:
  Words hwtap_run(const Words& words) const {
    return Words{HWTAP, "run", "--json", scratch_ / "run.json"} + words;
  }
  json summary() const { return json::parse(contents(scratch_ / "run.json")); }

  // A command that says when it has started, and ends when told to.
  Words waiting() const {
    return {"--", "sh", "-c", "echo started; until [ -e " + scratch_ / "done" + " ]; do sleep 0.01; done"};
  }

  static json named(const json& list, const std::string& name) {
    for (const json& item : list) {
      if (item["name"] == name) return item;
    }
    return nullptr;
  }

  Scratch scratch_;
  std::string counter_ = file_section("n", scratch_.write("n", "1"), "kind = 'counter'");
};

TEST_F(Run, ReportsTheBytesAndPagesOfAKnownWorkloadInItsRegions) {
  if (!enter_namespaces(CLONE_NEWNET)) GTEST_SKIP() << "it takes a network namespace";
  ASSERT_EQ(run({"ip", "link", "set", "lo", "up"}).status, 0);
  const Outcome outcome = run(hwtap_run(
      {"-m", "net.rx_bytes{device=lo}", "-m", "vmstat.pgfault", "--", WORKLOAD, "5000000", "50000"}));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, AllOf(ContainsRegex("device=lo. +4.77 MiB"), ContainsRegex("\n    send +1 ")));
  const json whole = summary();
  EXPECT_EQ(whole["metrics"].size(), 2);
  EXPECT_EQ(named(whole["metrics"], "net.rx_bytes")["delta"], 5'000'000);
  EXPECT_EQ(named(whole["metrics"], "net.rx_bytes")["period_ns"], 10'000'000);
  EXPECT_EQ(named(named(whole["regions"], "send")["metrics"], "net.rx_bytes")["delta"], 5'000'000);
  EXPECT_EQ(named(named(whole["regions"], "touch")["metrics"], "net.rx_bytes")["delta"], 0);
  // Other processes fault too.
  EXPECT_GE(named(named(whole["regions"], "touch")["metrics"], "vmstat.pgfault")["delta"], 50'000);
  EXPECT_EQ(whole["marks"][0]["count"], 1);
}

TEST_F(Run, AnInstrumentedProgramRunsOnWithNoEngineAndNowhereForItsMarks) {
  EXPECT_EQ(run({"env", "HWTAP_SEGMENT=" + scratch_ / "none", "HWTAP_MARKS=" + scratch_ / "none", WORKLOAD,
                 "0", "1"})
                .status,
            0);
}

TEST_F(Run, GivesTheCommandsOwnStatusAndWordsAndLeavesNothingBehind) {
  const Outcome outcome = run(hwtap_run(
      {"--sources", "cpu", "sh", "-c", "echo $HWTAP_MARKS $HWTAP_SEGMENT $0 $1; exit 7", "--json", "--"}));
  EXPECT_EQ(outcome.status, 7);
  std::istringstream words(outcome.out);
  for (std::string path; words >> path && path.starts_with('/');) EXPECT_FALSE(exists(path)) << path;
  EXPECT_THAT(outcome.out, ContainsRegex("^/dev/shm/.* /dev/shm/.* --json --\n"));
  EXPECT_EQ(summary()["exit_status"], 7);
  EXPECT_TRUE(refused(run(hwtap_run({"--", "no such command"})), 127, {"no such command"}));
  EXPECT_EQ(summary()["exit_status"], 7);
  EXPECT_TRUE(refused(run(hwtap_run({"--", scratch_ / "n"})), 126, {"Permission denied"}));
  EXPECT_TRUE(refused(run(hwtap_run({"--"})), 2, {"name a command"}));
  EXPECT_TRUE(refused(run(hwtap_run({"-m", "cpu.ctx", "echo", "ran"})), 1, {"cpu.ctxt"}));
  EXPECT_TRUE(
      refused(run({HWTAP, "run", "--json", scratch_ / "no/such", "echo", "ran"}), 1, {"No such file"}));
}

TEST_F(Run, PassesSignalsOnAndStillSummarizes) {
  for (const int number : {SIGTERM, SIGINT, SIGUSR1}) {
    Process process(hwtap_run(Words{"--sources", "cpu"} + waiting()),
                    [] { (void)std::signal(SIGINT, SIG_DFL); });
    ASSERT_EQ(process.line(), "started");
    process.signal(number);
    EXPECT_EQ(process.wait().status, 128 + number);
    EXPECT_EQ(summary()["exit_status"], 128 + number);
  }
}

TEST_F(Run, IsRightForARunFarLongerThanTheRingToAllSixtyFourBits) {
  RunningEngine engine({"--sources", "file", "--period", "1ms"}, "history = '20ms'\n" + counter_);
  Process process(hwtap_run(Words{"--segment", engine.segment()} + waiting()));
  ASSERT_EQ(process.line(), "started");
  scratch_.write("n", "9007199254740994");
  for (int i = 0; i < 500; ++i) engine.next("file.n");
  scratch_.write("done", "");
  EXPECT_EQ(process.wait().status, 0);
  EXPECT_EQ(named(summary()["metrics"], "file.n")["delta"].dump(), "9007199254740993");
}

TEST_F(Run, ARestartLeavesAMarkedGapAndNoFalseCount) {
  RunningEngine engine({"--sources", "file", "--period", "5ms"}, counter_);
  Process process(hwtap_run(Words{"--segment", engine.segment()} + waiting()));
  ASSERT_EQ(process.line(), "started");
  scratch_.write("n", "11");
  ASSERT_TRUE(engine.shows("file.n", 11));
  engine.stop(SIGKILL);
  scratch_.write("n", "1000000");
  engine.start();
  engine.reader().refresh();
  ASSERT_TRUE(engine.shows("file.n", 1000000));
  scratch_.write("n", "1000005");
  ASSERT_TRUE(engine.shows("file.n", 1000005));
  scratch_.write("done", "");
  EXPECT_THAT(process.wait().err, HasSubstr("where the engine restarted"));
  EXPECT_EQ(summary()["gaps"].back()["restarted"], true);
  const json count = named(summary()["metrics"], "file.n");
  EXPECT_EQ(json({count["delta"], count["status"]}), json({15, "partial"}));
}

// A run this short cannot show that the swapping did it no harm.
TEST_F(Run, FindsSwappingInATreeAndListsWhatItCouldNotCheck) {
  const std::string change = "printf 'pswpin 0\\npswpout 5000\\n' 1<>" + scratch_ / "proc/vmstat";
  std::string text;
  ASSERT_TRUE(eventually([&] {
    scratch_.write("proc/vmstat", "pswpin 0\npswpout 0\n");
    text = run(hwtap_run({"--root", scratch_.path(), "sh", "-c", change})).err;
    return summary()["seconds"] < 0.05;
  }));
  EXPECT_THAT(text, AllOf(HasSubstr("5000 went out"), ContainsRegex("Not checked: .*GPU throttling"),
                          HasSubstr("Energy: not measured")));
  EXPECT_EQ(summary()["findings"].size(), 1);
}

TEST_F(Run, CompareRanksByRateAndMatchesDevicesAcrossNodes) {
  const auto runs = [&](const std::string& name, double seconds, double bytes, double clock,
                        const char* pci) {
    const json labels{{"gpu", "1"}, {"pci", pci}};
    return scratch_.write(name, "\xef\xbb\xbf" + json{{"seconds", seconds},
                                                      {"metrics",
                                                       {{{"name", "net.rx_bytes"},
                                                         {"labels", {{"device", "lo"}}},
                                                         {"unit", "bytes"},
                                                         {"delta", bytes}},
                                                        {{"name", "gpu.clock"},
                                                         {"labels", labels},
                                                         {"unit", "hertz"},
                                                         {"min", clock},
                                                         {"mean", clock},
                                                         {"max", clock}}}}}
                                                     .dump());
  };
  const Words files{runs("good", 1, 1e9, 2e9, "0000:01:00.0"), runs("bad", 3, 3e9, 1.2e9, "0000:02:00.0")};
  EXPECT_THAT(
      run(Words{HWTAP, "compare"} + files).out,
      AllOf(ContainsRegex("1 +GPU 1 .*gpu.clock.* 2.00 GHz +1.20 GHz +-40 %"), Not(HasSubstr("rx_bytes"))));
  EXPECT_EQ(json::parse(run(Words{HWTAP, "compare", "--json"} + files).out)["differences"].size(), 1);
  json stuck = json::parse(contents(files[1]));
  stuck["metrics"][0].update({{"delta", 0}, {"status", "saturated"}});
  EXPECT_THAT(run({HWTAP, "compare", files[0], scratch_.write("stuck", stuck.dump())}).out,
              AllOf(ContainsRegex("Not compared.*rx_bytes"), Not(HasSubstr("-100 %"))));
  EXPECT_TRUE(refused(run({HWTAP, "compare", files[0], scratch_ / "n"}), 1, {"not a summary"}));
  EXPECT_TRUE(refused(run({HWTAP, "compare", files[0], scratch_ / "none"}), 1, {"No such file"}));
}

// Other tests would be the true cause.
TEST(Alone, ShootdownsAreTheFirstSuspectAmongTheNodesCounters) {
  if (sysconf(_SC_NPROCESSORS_ONLN) < 2 || SANITIZED ||
      contents("/proc/interrupts").find("TLB:") == std::string::npos)
    GTEST_SKIP() << "it takes two CPUs that flush each other's TLBs by interrupt, and no sanitizer";
  const Scratch scratch;
  // A host may disturb a guest more than the program does.
  EXPECT_TRUE(eventually([&] {
    run({HWTAP, "run", "--json", scratch / "run.json", DELAYED, "shootdown,selective", "2", "45"});
    const json first = json::parse(contents(scratch / "run.json"))["marks"][0]["differences"][0];
    // The kernel counts a shootdown as a function call too.
    return first.is_object() && first["on_marked_cpu"] == true &&
           std::set<std::string>{"TLB", "CAL"}.contains(first["labels"].value("irq", ""));
  })) << contents(scratch / "run.json").substr(0, 2000);
}

}  // namespace
}  // namespace hwtap::test

// What a run asks of its engine: exact edges, a fine period only once it marks, and little else.
#include <sched.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "tests/support/planted_run.hpp"

namespace hwtap::test {
namespace {

using nlohmann::json;
using testing::ContainsRegex;

class RunDemand : public testing::Test {
 protected:
  json summary_of(const Words& words, const std::function<void()>& prepare = {}) {
    outcome_ = run(Words{HWTAP, "run", "--json", scratch_ / "run.json"} + words, prepare);
    EXPECT_EQ(outcome_.status, 0) << outcome_.err;
    return json::parse(contents(scratch_ / "run.json"));
  }

  static json metric_in(const json& scope, const std::string& name) {
    for (const json& item : scope["metrics"]) {
      if (item["name"] == name) return item;
    }
    return nullptr;
  }

  // Moves the counter by 4000, and returns a command of 10 ms that moves it by 500 more.
  Words moving_command() {
    scratch_.write("n", std::to_string(count_ += 4000));
    return {"--", "sh", "-c",
            "echo " + std::to_string(count_ += 500) + " 1<>" + scratch_ / "n" + "; sleep 0.01"};
  }

  // What a script finds of the run's own engine. $0 is hwtap.
  static std::string seen_by(const std::string& script, const Words& options = {}) {
    const Outcome outcome = run(Words{HWTAP, "run"} + options + Words{"--", "sh", "-c", script, HWTAP});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  Scratch scratch_;
  Outcome outcome_;
  int count_ = 100'000;
  std::string counter_ = file_section("n", scratch_.write("n", "100000"), "kind = 'counter'");
  const json exactly_500_ = {500, "ok", false};

  static json verdict_on(const json& figures) {
    return {figures["delta"], figures["status"], figures["estimate"]};
  }
};

// On a busy machine a sample may come too late to count as exact, so these tests try again.
TEST_F(RunDemand, AShortRunOnASlowEngineHasExactlyTheChangeThatItMade) {
  const RunningEngine engine({"--sources", "file", "--period", "2s"}, counter_);
  json count;
  EXPECT_TRUE(eventually([&] {
    count = metric_in(summary_of(Words{"--segment", engine.segment()} + moving_command()), "file.n");
    EXPECT_TRUE(count["delta"] == 500 || count["estimate"] == true || count["delta"].is_null()) << count;
    return verdict_on(count) == exactly_500_;
  })) << count;
}

TEST_F(RunDemand, SoHasItsRecording) {
  const RunningEngine engine({"--sources", "file", "--period", "1h"}, counter_);
  EXPECT_TRUE(eventually([&] {
    run(Words{HWTAP, "record", "-f", "-o", scratch_ / "a", "--segment", engine.segment()} + moving_command());
    run({HWTAP, "report", scratch_ / "a", "-o", scratch_ / "a.html", "--json", scratch_ / "a.json"});
    const json summary = json::parse(contents(scratch_ / "a.json"));
    return verdict_on(metric_in(summary, "file.n")) == exactly_500_ && summary["overhead"]["cpu_seconds"] > 0;
  }));
}

TEST_F(RunDemand, SoHasAFollower) {
  const RunningEngine engine({"--sources", "file", "--period", "1h"}, counter_);
  EXPECT_TRUE(eventually([&] {
    scratch_.write("n", std::to_string(count_ += 4000));
    Follower follower({"file.n"}, 0, engine.segment().c_str());
    scratch_.write("n", std::to_string(count_ += 500));
    follower.stop();
    scratch_.write("n", std::to_string(count_ += 70));
    const hwtap_figures figures = follower.figures("file.n");
    return figures.delta == 500 && figures.estimate == 0;
  }));
}

TEST_F(RunDemand, WithNoSocketTheRunGoesOnAndItsFiguresAreEstimates) {
  const RunningEngine engine({"--sources", "file", "--period", "200ms"}, counter_);
  // Another name for the segment has no socket beside it, as in a container that has only the file bound.
  const std::string alone = engine.segment() + "-alone";
  std::filesystem::create_hard_link(engine.segment(), alone);
  const json count =
      metric_in(summary_of(Words{"--segment", alone, "-m", "file.n"} + moving_command()), "file.n");
  EXPECT_TRUE(count["estimate"] == true || count["status"] == "unavailable") << count;
  EXPECT_THAT(outcome_.err, HasSubstr("has no socket for requests"));
}

TEST_F(RunDemand, ACounterWithNoClosingSampleIsNotCarriedToTheEnd) {
  RunningEngine engine({"--sources", "file", "--period", "1h"}, counter_);
  Process running({HWTAP, "run", "--segment", engine.segment(), "--json", scratch_ / "run.json", "--", "sh",
                   "-c",
                   "echo started; until [ -e " + scratch_ / "done" + " ]; do sleep 0.01; done; sleep 0.2"});
  ASSERT_EQ(running.line(), "started");
  scratch_.write("n", "100500");
  ASSERT_TRUE(eventually([&] { return hwtap_sample_now(engine.reader().get(), nullptr, 0) == HWTAP_OK; }));
  engine.process().signal(SIGSTOP);
  scratch_.write("done", "");
  EXPECT_EQ(running.wait().status, 0);
  EXPECT_EQ(verdict_on(metric_in(json::parse(contents(scratch_ / "run.json")), "file.n")),
            json({500, "partial", true}));
}

TEST_F(RunDemand, AnEdgeThatTheBudgetRefusesIsNamed) {
  const RunningEngine engine({"--sources", "file", "--period", "1h"}, "request_budget = 0\n" + counter_);
  const json count =
      summary_of(Words{"--segment", engine.segment(), "-m", "file.n"} + moving_command())["metrics"][0];
  EXPECT_EQ(count["status"], "unavailable");
  EXPECT_THAT(outcome_.err, AllOf(HasSubstr("At the run's start there was no sample of file.n, since"),
                                  HasSubstr("At the run's end there was no sample of file.n, since")));
}

TEST_F(RunDemand, AFirstRegionHasAllOfItsOpeningWorkOrIsAnEstimate) {
  // The region's first act counts 500, and it counts 2000 more once the fine period is surely on.
  const RunningEngine engine({"--sources", "file", "--period", "2s"}, "request_budget = '100%'\n" + counter_);
  Follower follower({"file.n"}, HWTAP_FOLLOW_ON_THREAD, engine.segment().c_str());
  std::this_thread::sleep_for(std::chrono::milliseconds(300));
  const Reader reader(engine.segment());
  const Metric count = reader.find("file.n");
  const auto await_samples = [&] {
    const std::uint64_t first = reader.read(count).sequence;
    ASSERT_TRUE(eventually([&] { return reader.read(count).sequence > first + 5; }));
  };
  {
    const Region region("first");
    scratch_.write("n", "100500");
    await_samples();
    scratch_.write("n", "102500");
    await_samples();
  }
  await_samples();
  const hwtap_figures figures = follower.figures("file.n", "first");
  EXPECT_TRUE(figures.delta > 2450 || figures.estimate != 0) << figures.delta;
}

TEST_F(RunDemand, CpuTimesOfAShortRunAreEstimatesSinceTheyMoveInSteps) {
  const json summary = summary_of({"-m", "cpu.total_time{mode=user}", "--", "true"});
  EXPECT_TRUE(summary["seconds"] > 0.9 || summary["metrics"][0]["estimate"] == true) << summary;
}

TEST_F(RunDemand, ItsOwnEngineRestsAndStartsOnlyWhatTheRunNeeds) {
  const std::string threads =
      "for e in $(cat /proc/$PPID/task/*/children); do grep -qs hwtapd /proc/$e/comm && ls -l /proc/$e/fd; "
      "done; true";
  EXPECT_THAT(seen_by(threads), AllOf(HasSubstr("/proc/vmstat"), Not(HasSubstr("/proc/softirqs"))));
  EXPECT_THAT(seen_by(threads, {"--json", "/dev/null"}), HasSubstr("/proc/softirqs"));
  EXPECT_THAT(seen_by(threads, {"-m", "softirqs.*"}), HasSubstr("/proc/softirqs"));
  const json summary = summary_of({"--", "sleep", "0.3"});
  EXPECT_EQ(metric_in(summary, "net.rx_bytes")["period_ns"], 1'000'000'000);
  EXPECT_LT(metric_in(summary, "memory.MemAvailable")["period_ns"], 1'000'000'000);
}

TEST_F(RunDemand, ACommandThatReadsItsEngineFindsEveryMetricAtTheFinePeriod) {
  EXPECT_THAT(seen_by("$0 get --json 'softirqs.*'"), HasSubstr("softirqs.count"));
  Process running({HWTAP, "run", "--", "sh", "-c",
                   "echo $HWTAP_SEGMENT; until [ -e " + scratch_ / "done" + " ]; do sleep 0.01; done"});
  const Reader reader(running.line().value_or(""));
  const Metric faults = reader.find("vmstat.pgfault");
  EXPECT_TRUE(eventually([&] { return reader.describe(faults).period_ns == 10'000'000; }));
  EXPECT_FALSE(reader.list("softirqs.*").empty());
  scratch_.write("done", "");
  EXPECT_EQ(running.wait().status, 0);
}

TEST_F(RunDemand, RegionsAndMarksBringAFinePeriodOnASharedEngineUntilTheRunEnds) {
  RunningEngine engine({"--sources", "vmstat", "--period", "2s"}, "request_budget = '100%'");
  const json summary = summary_of({"--segment", engine.segment(), "--", WORKLOAD, "0", "20000"});
  const json faults = metric_in(summary["regions"].back(), "vmstat.pgfault");
  EXPECT_EQ(faults["period_ns"], 10'000'000) << summary["regions"].back();
  EXPECT_GE(faults["delta"], 20'000);
  EXPECT_EQ(summary["marks"][0]["resolution_seconds"], 0.01);
  EXPECT_TRUE(engine.shows("engine.period{group=vmstat}", 2));
}

TEST_F(RunDemand, ItsEnginesThreadsDoNotFollowTheNumberOfDevices) {
  std::string config;
  for (int i = 0; i < 300; ++i)
    config += file_section("f" + std::to_string(i), scratch_.write("f" + std::to_string(i), "1"));
  RunningEngine engine({"--period", "50ms"}, config);
  engine.next("file.f299");
  const std::string threads = "/proc/" + std::to_string(engine.process().pid()) + "/task";
  EXPECT_TRUE(
      eventually([&] { return std::distance(std::filesystem::directory_iterator(threads), {}) <= 12; }));
}

TEST_F(RunDemand, OverheadIsWithinWhatTheKernelChargedToAllOfTheRun) {
  rusage before{};
  rusage after{};
  getrusage(RUSAGE_CHILDREN, &before);
  const json overhead = summary_of({"--", "sleep", "0.2"})["overhead"];
  getrusage(RUSAGE_CHILDREN, &after);
  const auto seconds = [](const rusage& usage) {
    return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
  };
  EXPECT_GT(overhead["cpu_seconds_in_run"], 0);
  EXPECT_GT(overhead["cpu_seconds"], overhead["cpu_seconds_in_run"]);
  // The engine's time reaches this process only if hwtap could reap it in time, and a sanitizer delays its
  // exit.
  EXPECT_TRUE(SANITIZED || eventually([&] {
                getrusage(RUSAGE_CHILDREN, &before);
                const double own = summary_of({"--", "true"})["overhead"]["cpu_seconds"];
                getrusage(RUSAGE_CHILDREN, &after);
                const double all = seconds(after) - seconds(before);
                return own <= all && own > all / 4;
              }));
  EXPECT_THAT(outcome_.err,
              ContainsRegex("\nOverhead: .* of CPU time, .* within the run, on the command's CPU"));
}

TEST_F(RunDemand, ItKeepsToACpuThatTheCommandMayNotUse) {
  if (real_cpus().size() < 2) GTEST_SKIP() << "it takes two CPUs";
  const std::string cpu = std::to_string(real_cpus().front());
  const json summary = summary_of({"--", "grep", "Cpus_allowed_list", "/proc/self/status"}, [&] {
    cpu_set_t one{};
    CPU_SET(real_cpus().front(), &one);
    sched_setaffinity(0, sizeof one, &one);
  });
  EXPECT_EQ(outcome_.out, "Cpus_allowed_list:\t" + cpu + '\n');
  EXPECT_EQ(summary["overhead"]["shared_cpus"], json::array());
  EXPECT_THAT(outcome_.err, HasSubstr("on none of the command's CPUs"));
}

}  // namespace
}  // namespace hwtap::test

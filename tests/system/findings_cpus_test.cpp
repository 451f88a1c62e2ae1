// Findings about the command's CPUs: heat, clock limits, steal, SMIs, I/O wait and other processes.
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "tests/support/planted_run.hpp"

namespace hwtap::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class CpuFindings : public testing::Test {
 protected:
  static void disturb(WrittenNode& node, int cpu) {
    node.add_to_cpu_file(cpu, "thermal_throttle/core_throttle_count", 7);
    node.add_to_cpu_file(cpu, "thermal_throttle/core_throttle_total_time_ms", 120);
    node.add_to_cpu_file(cpu, "thermal_throttle/package_throttle_count", 2);
    node.set_clock_limit(cpu, 2000);
    node.add_cpu_time(cpu, "steal", 0.1);
    node.add_cpu_time(cpu, "softirq", 0.1);
    node.add_cpu_time(cpu, "iowait", 0.3);
  }

  // The command really uses 150 ms of CPU time or more, and the tree shows that and `others_seconds` more.
  RunReport beside_others(double others_seconds) const {
    const auto plant = [&](PlantedRun& run) {
      EXPECT_TRUE(eventually([&] { return cpu_seconds_of(run.command()) >= 0.15; }));
      run.root().write("enough", "");
      EXPECT_TRUE(eventually([&] { return exists(run.root() / "resting"); }));
      run.add_cpu_time(cpu_, "user", cpu_seconds_of(run.command()));
      run.add_cpu_time(cpu_, "system", others_seconds / 2);
      run.add_cpu_time(cpu_, "nice", others_seconds / 2);
    };
    return PlantedRun::observe({.during = plant,
                                .sources = "cpu",
                                .script = "until [ -e enough ]; do :; done; : >resting; read -r go",
                                .longest_seconds = 3});
  }

  int cpu_ = real_cpus().back();
  std::string name_ = "CPU " + std::to_string(cpu_);
};

TEST_F(CpuFindings, WhatDisturbsTheCommandsCpuIsNamedWithItsFigures) {
  const auto plant = [&](PlantedRun& run) {
    disturb(run, cpu_);
    run.add_smis(3);
    run.add_to_cpu_file(WrittenNode::other_cpu(), "thermal_throttle/core_throttle_count", 900);
  };
  const RunReport report = PlantedRun::observe({.during = plant, .longest_seconds = 2.9});
  const std::string throttling = "cpu_throttling [" + name_ + "] ";
  EXPECT_THAT(
      report.findings,
      ElementsAre(reads_as(throttling + "Heat throttled the core of " + name_ +
                               " 7 times, for 120 ms ({} % of the run's time).",
                           {share_of_run(0.12, report)}),
                  throttling + "The limit on the clock of " + name_ +
                      " was throttled from 3.00 GHz to 2.00 GHz by a cooling or power policy.",
                  "steal [] The hypervisor took 100 ms of steal time from " + name_ +
                      ", 50.0 % of the time that they had work.",
                  "smi [] Firmware stopped every CPU for 3 system-management interrupts.",
                  reads_as("io_wait [] I/O wait left " + name_ + " idle for 300 ms ({} % of the run's time).",
                           {share_of_run(0.3, report)})));
  EXPECT_THAT(report.not_checked, IsEmpty());
}

TEST_F(CpuFindings, NothingIsRaisedByAnotherCpuNorBeforeTheRunNorUnderAThreshold) {
  const auto before = [&](PlantedRun& run) {
    disturb(run, cpu_);
    run.add_cpu_time(cpu_, "user", 0.4);
    run.add_smis(3);
  };
  const auto during = [&](PlantedRun& run) {
    disturb(run, WrittenNode::other_cpu());
    run.add_cpu_time(WrittenNode::other_cpu(), "user", 0.4);
    run.set_clock_limit(cpu_, 1920);
    for (const char* mode : {"steal", "iowait", "user"}) run.add_cpu_time(cpu_, mode, 0.04);
  };
  const RunReport report = PlantedRun::observe({.before = before, .during = during});
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_THAT(report.not_checked, IsEmpty());
}

TEST_F(CpuFindings, OtherProcessesAreChargedWithWhatTheCommandDidNotUse) {
  const RunReport report = beside_others(0.6);
  const double own = report.summary["cpu_seconds"];
  const double least = 0.6 - (report.all_cpu_seconds - own) - 0.01;
  EXPECT_THAT(report.findings,
              ElementsAre(reads_as(
                  "other_processes [] Other processes used {} ms ({} % of the run's time) of the command's " +
                      name_ + ", where the command itself used {} ms.",
                  {{1e3 * least, 610},
                   {share_of_run(least, report).least, share_of_run(0.61, report).most},
                   {1e3 * own, 1e3 * own}})));
}

TEST_F(CpuFindings, HwtapsTimeOnOtherCpusIsNotTakenOffWhatOthersUsed) {
  if (real_cpus().size() < 2) GTEST_SKIP() << "it takes two CPUs";
  const Scratch root;
  const auto stat_with = [&](const char* user_ticks) {
    const std::string times = std::string(user_ticks) + " 0 0 0 0 0 0 0 0 0\n";
    return "cpu " + times + "cpu" + std::to_string(cpu_) + ' ' + times;
  };
  root.write("busy", stat_with("160"));
  RunReport report;
  // What hwtap takes before it has moved is still taken off, and on a busy machine that may be more.
  EXPECT_TRUE(eventually([&] {
    root.write("proc/stat", stat_with("100"));
    const Outcome outcome =
        run({HWTAP, "run", "--root", root.path(), "--sources", "cpu", "--period", "1ms", "--json",
             root / "run.json", "--", "taskset", "-c", std::to_string(cpu_), "sh", "-c",
             R"(sleep 1; cat "$0" 1<>"$1"; sleep 0.1)", root / "busy", root / "proc/stat"});
    report = report_of_run(root / "run.json", outcome.err);
    const double others_ms = 600 - 1e3 * report.summary["cpu_seconds"].get<double>();
    return testing::Value(
        report.findings,
        ElementsAre(reads_as(
            "other_processes [] Other processes used {} ms ({} % of the run's time) of the command's " +
                name_ + ", where the command itself used {} ms.",
            {{others_ms - 8, others_ms}, {0, 100}, {0, 600}})));
  })) << report.text;
}

TEST_F(CpuFindings, TheCommandsOwnTimeIsNoOtherProcess) {
  const RunReport report = beside_others(0);
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_THAT(report.not_checked_of("other_processes"), IsEmpty());
}

TEST_F(CpuFindings, OtherProcessesAreNotBlamedWhileTheCommandHasACpuToSpare) {
  const std::vector<int> cpus = real_cpus();
  if (cpus.size() < 2) GTEST_SKIP() << "it takes two CPUs";
  const auto plant = [&](PlantedRun& run) {
    run.add_cpu_time(cpus[0], "user", 0.4);
    run.add_cpu_time(cpus[0], "steal", 0.1);
    run.add_cpu_time(cpus[1], "idle", 1);  // half of the longest run
    run.add_to_cpu_file(cpus[0], "thermal_throttle/package_throttle_count", 4);
  };
  const RunReport report = PlantedRun::observe(
      {.during = plant, .cpus = cpus, .sources = "cpu,thermal_throttle", .longest_seconds = 1.95});
  const std::string first = "CPU " + std::to_string(cpus[0]);
  const std::string both =
      "CPUs " + std::to_string(cpus[0]) + (cpus[0] + 1 == cpus[1] ? '-' : ',') + std::to_string(cpus[1]);
  EXPECT_THAT(report.findings, ElementsAre("cpu_throttling [" + first + "] Heat throttled the package of " +
                                               first + " 4 times.",
                                           "steal [] The hypervisor took 100 ms of steal time from " + both +
                                               ", 20.0 % of the time that they had work."));
}

TEST_F(CpuFindings, ARealBusyProcessOnTheCommandsCpuIsFound) {
  const Scratch scratch;
  const Words pinned{"taskset", "-c", std::to_string(cpu_)};
  Process neighbour(pinned + Words{"sh", "-c", "echo busy; while :; do :; done"});
  ASSERT_EQ(neighbour.line(), "busy");
  RunReport report;
  // The kernel's count is not exact, and a hypervisor may take the CPU from the neighbour too.
  EXPECT_TRUE(eventually([&] {
    const Outcome outcome =
        run(Words{HWTAP, "run", "--sources", "cpu", "--json", scratch / "run.json", "--"} + pinned +
            Words{"sleep", "0.3"});
    report = report_of_run(scratch / "run.json", outcome.err);
    return testing::Value(
        report.findings,
        testing::Contains(testing::MatchesRegex(
            "other_processes \\[\\] Other processes used .* of the command's " + name_ + ", .*")));
  })) << report.text;
}

}  // namespace
}  // namespace hwtap::test

// Findings about the command's CPUs: heat, clock limits, steal and SMIs.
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
  EXPECT_THAT(report.findings,
              ElementsAre(reads_as(throttling + "Heat throttled the core of " + name_ +
                                       " 7 times, for 120 ms ({} % of the run's time).",
                                   {share_of_run(0.12, report)}),
                          throttling + "The limit on the clock of " + name_ +
                              " was throttled from 3.00 GHz to 2.00 GHz by a cooling or power policy.",
                          "steal [] The hypervisor took 100 ms of steal time from " + name_ +
                              ", 50.0 % of the time that they had work.",
                          "smi [] Firmware stopped every CPU for 3 system-management interrupts."));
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

TEST_F(CpuFindings, StealFromANeighbourOnTheCpuOfACommandThatSleepsIsNotTheCommands) {
  const auto plant = [&](PlantedRun& run) {
    run.add_cpu_time(cpu_, "user", 0.4);
    run.add_cpu_time(cpu_, "steal", 0.1);
  };
  EXPECT_THAT(PlantedRun::observe({.during = plant, .sources = "cpu"}).findings, IsEmpty());
}

}  // namespace
}  // namespace hwtap::test

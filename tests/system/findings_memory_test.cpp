// Findings about memory, pressure stalls, and the limits of the command's control group.
#include <gmock/gmock.h>
#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <functional>
#include <string>

#include "tests/support/planted_run.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

void trouble_memory(PlantedRun& run) {
  run.add_to_vmstat("pswpin", 2);
  run.add_to_vmstat("pswpout", 900);
  run.add_stall("memory", 0.06);
  run.add_stall("io", 0.3);
  run.add_to_edac(0, "ce_count", 12);
  run.add_to_edac(0, "ue_count", 2);
  run.tell_gpus("0.ecc00 10");  // from 7
}

TEST(MemoryFindings, SwappingStallsAndErrorsAreNamedWithTheirFigures) {
  const Scratch on_disk(BUILD_DIR);
  const RunReport report =
      PlantedRun::observe({.during = trouble_memory,
                           .script = TROUBLED " faults 0 " + on_disk / "pages" + "; read -r go",
                           .longest_seconds = 2.9});
  if (report.summary["process"]["major_faults"] < 64)
    GTEST_SKIP() << "the build's file system gives no major faults";
  const auto stalled = [&](const std::string& resource, int milliseconds) {
    return reads_as(
        "pressure [] Pressure stalled tasks on " + resource + " for " +
            (milliseconds < 100 ? std::to_string(milliseconds) + ".0" : std::to_string(milliseconds)) +
            " ms ({} % of the run's time).",
        {share_of_run(milliseconds / 1e3, report)});
  };
  EXPECT_THAT(report.findings,
              UnorderedElementsAre("swapping [] The node was swapping: 2 pages came in, and 900 went out.",
                                   stalled("memory", 60),
                                   "memory_errors [] Memory had 12 errors, counted by edac.ce_count{mc=0}.",
                                   "memory_errors [] Memory had 2 errors, counted by edac.ue_count{mc=0}.",
                                   "memory_errors [GPU 0 (0000:3b:00.0)] Memory had 3 errors, counted by "
                                   "nvidia.ecc_errors{gpu=0,pci=0000:3b:00.0,type=corrected}."));
  EXPECT_THAT(report.not_checked, IsEmpty());
}

TEST(MemoryFindings, NothingIsRaisedBeforeTheRunNorUnderAThreshold) {
  const auto during = [](PlantedRun& run) {
    run.add_to_vmstat("pswpin", 7);
    run.add_to_vmstat("pswpout", 8);
    run.add_stall("memory", 0.045);
    run.add_stall("io", 0.045);
    run.add_stall("cpu", 0.12);
  };
  const RunReport report = PlantedRun::observe({.before = trouble_memory, .during = during});
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_THAT(report.not_checked, IsEmpty());
}

// A shared engine samples several jobs' groups, and `hwtap run` finds itself in /jobs/ours.
class CgroupFindings : public testing::Test {
 protected:
  void SetUp() override {
    if (run({"cat", "/proc/self/cgroup"}, in_our_group_).out != "0::/jobs/ours\n")
      GTEST_SKIP() << "it takes a mount namespace";
  }

  static void make_groups(PlantedRun& run) {
    for (const char* group : {"/jobs", "/jobs/ours", "/jobs/our", "/jobs/other"}) {
      throttle(run, group, 0);
      run.add_to_cgroup(group, "memory.events", "oom_kill", 0);
    }
  }

  // For 25 ms in each period.
  static void throttle(WrittenNode& node, const std::string& group, std::uint64_t periods) {
    node.add_to_cgroup(group, "cpu.stat", "nr_throttled", periods);
    node.add_to_cgroup(group, "cpu.stat", "throttled_usec", 25'000 * periods);
  }

  // The kernel counts a kill in the victim's group, in those above it, and for the node.
  static void kill_in(WrittenNode& node, const std::string& group, std::uint64_t victims) {
    for (const std::string& one : Words{group, "/jobs"})
      node.add_to_cgroup(one, "memory.events", "oom_kill", victims);
    node.add_to_vmstat("oom_kill", victims);
  }

  RunReport observe(Planting planting) const {
    if (!planting.node) planting.node = make_groups;
    if (planting.sources.empty()) planting.sources = "cgroup,vmstat";
    planting.prepare = in_our_group_;
    return PlantedRun::observe(planting);
  }

  Scratch scratch_;
  std::function<void()> in_our_group_ = [file = scratch_.write("cgroup", "0::/jobs/ours\n")] {
    if (enter_namespaces(CLONE_NEWNS)) mount(file.c_str(), "/proc/self/cgroup", nullptr, MS_BIND, nullptr);
  };
};

TEST_F(CgroupFindings, AQuotaOnTheGroupOrAboveItAndAKillInItAreNamed) {
  const RunReport report = observe({.during = [](PlantedRun& run) {
    throttle(run, "/jobs", 4);
    throttle(run, "/jobs/ours", 6);
    kill_in(run, "/jobs/ours", 2);
    kill_in(run, "/jobs/other", 3);
  }});
  EXPECT_THAT(report.findings,
              UnorderedElementsAre(
                  "cgroup [/jobs] The cgroup /jobs was throttled by its CPU quota in 4 periods, for 100 ms.",
                  "cgroup [/jobs/ours] The cgroup /jobs/ours was throttled by its CPU quota in 6 periods, "
                  "for 150 ms.",
                  "cgroup [/jobs/ours] The cgroup /jobs/ours ran out of memory, and 2 of its processes were "
                  "killed."));
  EXPECT_THAT(report.not_checked_of("cgroup"), IsEmpty());
}

TEST_F(CgroupFindings, NothingIsRaisedByAnotherJobNorBeforeTheRun) {
  const auto before = [](PlantedRun& run) {
    throttle(run, "/jobs/ours", 6);
    kill_in(run, "/jobs/ours", 1);
  };
  const auto during = [](PlantedRun& run) {
    throttle(run, "/jobs/our", 9);
    kill_in(run, "/jobs/other", 1);
  };
  const RunReport report =
      observe({.before = before, .during = during, .script = "read -r go; kill -KILL $$"});
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_THAT(report.not_checked_of("cgroup"), IsEmpty());
}

TEST_F(CgroupFindings, AKillThatOnlyTheNodeCountedIsAFindingIfTheCommandDiedOfSigkill) {
  const auto kill_one = [](PlantedRun& run) { run.add_to_vmstat("oom_kill", 1); };
  EXPECT_THAT(observe({.during = kill_one, .script = "read -r go; kill -KILL $$"}).findings,
              ElementsAre("cgroup [] The command ended by SIGKILL, and the kernel killed 1 of the node's "
                          "processes for lack of memory."));
  const RunReport survived = observe({.during = kill_one});
  EXPECT_THAT(survived.findings, IsEmpty());
  EXPECT_THAT(survived.not_checked_of("cgroup"),
              ElementsAre("cgroup [] cgroup limits: the kernel killed 1 of the node's processes for lack of "
                          "memory, in no group that was sampled at the time"));
}

TEST_F(CgroupFindings, AKernelThatCountsLessGivesAShorterFindingAndNoAllClearOnKills) {
  const auto old_kernel = [](PlantedRun& run) {
    run.add_to_cgroup("/jobs/ours", "cpu.stat", "nr_throttled", 0);
    run.root().write("sys/fs/cgroup/jobs/ours/memory.current", "4096\n");
  };
  const auto during = [](PlantedRun& run) { run.add_to_cgroup("/jobs/ours", "cpu.stat", "nr_throttled", 5); };
  const RunReport report = observe({.node = old_kernel, .during = during, .sources = "cgroup"});
  EXPECT_THAT(
      report.findings,
      ElementsAre("cgroup [/jobs/ours] The cgroup /jobs/ours was throttled by its CPU quota in 5 periods."));
  EXPECT_THAT(report.not_checked_of("cgroup"),
              ElementsAre("cgroup [] cgroup limits: the kernel gave no count of kills for lack of memory"));
}

TEST(MemoryFindings, APrivateEngineFindsTheQuotaAboveItsOwnGroup) {
  const Scratch root;
  root.write("proc/self/cgroup", "0::/jobs/ours\n");
  root.write("sys/fs/cgroup/cgroup.controllers", "cpu\n");
  root.write("sys/fs/cgroup/jobs/cpu.max", "50000 100000\n");
  root.write("sys/fs/cgroup/jobs/ours/cpu.stat", "usage_usec 1\n");
  RunReport report;
  // On a busy machine the engine may miss the end of so short a run, which is then not checked.
  EXPECT_TRUE(eventually([&] {
    const std::string stat = root.write("sys/fs/cgroup/jobs/cpu.stat", "nr_throttled 1\n");
    const Outcome outcome =
        run({HWTAP, "run", "--root", root.path(), "--period", "10ms", "--json", root / "run.json", "--", "mv",
             root.write("later", "nr_throttled 5\n"), stat});
    report = report_of_run(root / "run.json", outcome.err);
    return report.not_checked_of("cgroup").empty();
  }));
  EXPECT_THAT(report.findings,
              ElementsAre(testing::StartsWith(
                  "cgroup [/jobs] The cgroup /jobs was throttled by its CPU quota in 4 periods.")));
}

}  // namespace
}  // namespace hwtap::test

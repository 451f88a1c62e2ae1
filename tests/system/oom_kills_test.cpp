// Kills for lack of memory under version 1 of control groups, from the kernel's files to the finding.
#include <nlohmann/json.hpp>

#include "consumers/stream/process.hpp"
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

class OomKills : public testing::Test {
 protected:
  OomKills() {
    root_.write("proc/self/cgroup", "4:memory:/jobs/ours\n2:cpu,cpuacct:/\n0::/\n");
    root_.write("proc/vmstat", "oom_kill 0\n");
    root_.write("sys/fs/cgroup/cpu,cpuacct/cpuacct.usage", "5\n");
    root_.write("sys/fs/cgroup/memory/release_agent", "\n");
    for (const char* group : {"", "jobs", "jobs/ours", "jobs/other"}) give(group, 0);
  }

  static std::string control(int kills) {
    return "oom_kill_disable 0\nunder_oom 0\noom_kill " + std::to_string(kills) + '\n';
  }
  void give(const std::string& group, int kills) {
    root_.write("sys/fs/cgroup/memory/" + group + "/memory.oom_control", control(kills));
  }

  // A shell's line that counts a kill on the node, and in a group unless that is empty.
  std::string kill_in(const std::string& group) {
    const std::string directory = root_ / "sys/fs/cgroup/memory/" + group;
    std::string on_node = "mv " + root_.write("vmstat", "oom_kill 1\n") + ' ' + root_ / "proc/vmstat";
    if (group.empty()) return on_node;
    return "mkdir -p " + directory + "; mv " + root_.write("control", control(1)) + ' ' + directory +
           "/memory.oom_control; " + on_node;
  }

  // What the summary's list says of control groups.
  std::string said(const std::string& list) const {
    std::string text;
    const nlohmann::json summary = nlohmann::json::parse(contents(root_ / "run.json"));
    for (const auto& one : summary.at(list)) {
      if (one["kind"] == "cgroup") text += one["text"].get<std::string>();
    }
    return text;
  }

  // The command outlasts a few samples first, so that each count has one from before the kill.
  void follow(const std::string& line) {
    run({HWTAP, "run", "--root", root_.path(), "--json", root_ / "run.json", "sh", "-c",
         "sleep 0.2; " + line});
  }

  Scratch root_;
};

TEST_F(OomKills, AGroupCountsThoseBelowItEvenOnceTheyAreRemoved) {
  give("jobs/ours/step/task", 2);
  RunningEngine engine({"--root", root_.path(), "--sources", "cgroup"},
                       "[source.cgroup]\nperiod = '5ms'\ninclude = ['/', 'jobs/*']");
  const std::string ours = "cgroup.oom_kill{path=/jobs/ours}";
  EXPECT_TRUE(engine.shows(ours, 2));
  give("jobs/ours/next", 1);
  EXPECT_TRUE(engine.shows(ours, 3));
  root_.remove("sys/fs/cgroup/memory/jobs/ours/step");
  EXPECT_EQ(engine.next(ours).value, 3);
  give("jobs/ours", 1);
  EXPECT_TRUE(engine.shows(ours, 4));
  EXPECT_EQ(engine.next("cgroup.oom_kill{path=/jobs/other}").value, 0);
  EXPECT_EQ(engine.next("cgroup.oom_kill{path=/}").value, 0);
}

TEST_F(OomKills, OneThatEndsTheRunIsFoundInTheCommandsGroupOrBelowIt) {
  for (const char* group : {"jobs/ours", "jobs/ours/made/by/it"}) {
    EXPECT_TRUE(eventually([&] {
      root_.remove("sys/fs/cgroup/memory/jobs/ours");
      give("jobs/ours", 0);
      follow(kill_in(group));
      return said("findings").find("/jobs/ours ran out of memory, and 1 of") != std::string::npos;
    })) << group
        << said("not_checked");
  }
}

TEST_F(OomKills, AnotherJobsIsNoFindingAndNoAllClear) {
  follow(kill_in("jobs/other") + "; sleep 0.3");
  EXPECT_EQ(said("findings"), "");
  EXPECT_THAT(said("not_checked"), HasSubstr("killed 1 of the node's processes"));
}

TEST_F(OomKills, TheNodesCountTellsOfOneWhoseGroupIsGone) {
  follow("kill -KILL $$");
  EXPECT_EQ(said("findings"), "");
  follow(kill_in("") + "; sleep 0.3; kill -KILL $$");
  EXPECT_THAT(said("findings"), AllOf(HasSubstr("SIGKILL"), HasSubstr("lack of memory")));
}

TEST_F(OomKills, EachControllerOfVersion1HasItsOwnTree) {
  const Words own{"/", "cpu,cpuacct:/b", "memory:/a/step", "name=systemd:/c"};
  EXPECT_TRUE(stream::cgroup_holds("/a", "memory", own));
  EXPECT_TRUE(stream::cgroup_holds("/b", "cpu", own));
  EXPECT_FALSE(stream::cgroup_holds("/b", "memory", own));
  EXPECT_FALSE(stream::cgroup_holds("/c", "memory", own));
  EXPECT_TRUE(stream::cgroup_holds("/a:b", "memory", {"/a:b/step"}));
}

}  // namespace
}  // namespace hwtap::test

// hwtap run --pid, and top's page of processes.
#include <csignal>
#include <fstream>

#include "base/time.hpp"
#include "consumers/stream/account/node_processes.hpp"
#include "consumers/stream/account/process_tree.hpp"
#include "tests/support/real_run.hpp"

namespace hwtap::test {
namespace {

TEST(Alone, ARunningProcessGetsAVerdictOnTheTimeThatItWasFollowed) {
  const int cpu = real_cpus().back();
  const Hog victim(pinned_to(cpu), "victim");
  const Hog hog(pinned_to(cpu));
  ASSERT_TRUE(eventually([&] { return cpu_seconds_of(victim.pid()) > 0.5; }));
  const std::string pid = std::to_string(victim.pid());
  EXPECT_TRUE(in_some_run(
      [&] {
        return real_run({"--pid", pid, "--for", "600 ms"});
      },
      [&](const RealRun& run) {
        const nlohmann::json finding = run.finding("other_processes");
        return run.outcome.status == 0 && run.seconds() >= 0.6 && run.limit() == "waiting_for_cpu" &&
               std::abs(run.cpu_seconds() - 0.3) < 0.06 && std::abs(run.own("wait_seconds") - 0.3) < 0.06 &&
               run.summary["exit_status"].is_null() && !finding.is_null() && !finding["culprits"].empty() &&
               finding["culprits"][0]["pid"] == hog.pid();
      }));
}

TEST(RunningProcess, ItIsLeftUntouchedEvenByCtrlC) {
  Process sleeper({"sleep", "600"});
  const std::string directory = "/proc/" + std::to_string(sleeper.pid());
  ASSERT_TRUE(
      eventually([&] { return contents(directory + "/stat").find("(sleep) S") != std::string::npos; }));
  // Its status has its switches, its signals, its tracer and its affinity.
  const auto state = [&] {
    const std::string status = contents(directory + "/status");
    return status.substr(status.find("SigPnd")) + contents(directory + "/schedstat") +
           contents(directory + "/cgroup");
  };
  const std::string before = state();
  Process following({"sh", "-c", R"(exec "$0" run --pid "$1" 2>&1)", HWTAP, std::to_string(sleeper.pid())});
  ASSERT_THAT(following.line().value_or(""), HasSubstr("Ctrl-C"));
  following.signal(SIGINT);
  const Outcome outcome = following.wait();
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("'sleep 600' took"));
  EXPECT_EQ(state(), before);
}

TEST(RunningProcess, ItsLaterChildrenCountAndItsEndEndsTheRun) {
  const Scratch scratch;
  Process parent(
      {"sh", "-c",
       R"(/usr/bin/python3 -c "$0"; echo ready; until [ -e "$1" ]; do sleep 0.05; done; /usr/bin/python3 -c "$0"; sleep 0.6)",
       "import time\nwhile time.process_time() < 0.3: pass", scratch / "go"});
  ASSERT_EQ(parent.line(), "ready");
  Process following({"sh", "-c", R"(exec "$0" run --pid "$1" --json "$2" 2>&1)", HWTAP,
                     std::to_string(parent.pid()), scratch / "run.json"});
  ASSERT_THAT(following.line().value_or(""), HasSubstr("Following"));
  scratch.write("go", "");
  EXPECT_EQ(following.wait().status, 0);
  EXPECT_NEAR(RealRun{report_of_run(scratch / "run.json", "")}.cpu_seconds(), 0.34, 0.08);
}

TEST(RunningProcess, OneThatIsMissingOrForeignIsAClearError) {
  const auto refusal = [](const Words& options, int status) {
    const Outcome outcome = run(Words{HWTAP, "run"} + options);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    return outcome.err;
  };
  EXPECT_THAT(refusal({"--pid", "4194304"}, 1), HasSubstr("there is no process 4194304"));
  EXPECT_THAT(refusal({"--pid", "self"}, 2), HasSubstr("--pid: 'self' is not understood"));
  EXPECT_THAT(refusal({"--pid", "1", "true"}, 2), HasSubstr("give no command"));
  EXPECT_THAT(refusal({"--for", "1s", "true"}, 2), HasSubstr("--for goes with --pid"));
  EXPECT_THAT(refusal({"--pid", "1", "--for", "soon"}, 2), HasSubstr("--for: "));
  const Words launcher = geteuid() == 0 ? as_nobody() : Words();
  EXPECT_THAT(
      [&] {
        real_run({"--pid", "1", "--for", "10ms"}, launcher);
      },
      testing::ThrowsMessage<std::runtime_error>(HasSubstr("belongs to another user")));
}

// Ends `process`, and starts a busy one with the same pid. It fails if another process takes the pid first.
bool replace_with_busy(std::optional<Process>& process) {
  const pid_t pid = process->pid();
  // Start times are in ticks.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  process.reset();
  std::ofstream("/proc/sys/kernel/ns_last_pid") << pid - 1;
  process.emplace(Words{"sh", "-c", "echo begun; while :; do :; done"});
  return process->line() && process->pid() == pid && eventually([&] { return cpu_seconds_of(pid) > 0.1; });
}

TEST(Alone, AReusedPidIsNeverTheSameProcess) {
  if (access("/proc/sys/kernel/ns_last_pid", W_OK) != 0) GTEST_SKIP() << "the next pid cannot be chosen here";
  // With its files held open, and without.
  for (const int descriptor_limit : {1000, 0}) {
    EXPECT_TRUE(eventually([&] {
      std::optional<Process> process(std::in_place, Words{"sh", "-c", "echo begun; while :; do :; done"});
      const pid_t pid = process->pid();
      EXPECT_TRUE(eventually([&] { return cpu_seconds_of(pid) > 0.03; }));
      process->signal(SIGSTOP);
      const stream::AccountTarget target{.root = pid, .descriptor_limit = descriptor_limit};
      stream::ProcessTree tree(target);
      tree.look(monotonic_ns(), true);
      stream::NodeProcesses node(monotonic_ns());
      const auto is_it = [&](pid_t one) { return one == pid; };
      node.read_all(is_it, true);
      if (!replace_with_busy(process)) return false;

      process->signal(SIGSTOP);
      tree.look(monotonic_ns(), true);
      EXPECT_EQ(tree.find(pid), nullptr);
      EXPECT_EQ(tree.totals().cpu_ns(), 0);
      const std::vector<stream::Activity> activities = node.read_all(is_it);
      EXPECT_NEAR(seconds_of(activities.at(0).cpu_ns), cpu_seconds_of(pid), 0.001);
      return true;
    }));
  }
}

TEST(Alone, TopNamesTheHostAndShowsEachProcesssCpuAndWaitingTime) {
  const int cpu = real_cpus().back();
  const Hog first(pinned_to(cpu), "first");
  const Hog second(pinned_to(cpu), "second");
  std::string text;
  EXPECT_TRUE(eventually([&] {
    text = run({HWTAP, "top", "--once", "--sources", "cpu"}).out;
    return testing::Value(text, testing::ContainsRegex(" " + std::to_string(first.pid()) +
                                                       " +[0-9]+ +[45][0-9.]+ % +[45][0-9.]+ % +1 [^\n]* " +
                                                       std::to_string(cpu) + " +first *\n"));
  })) << text;
  EXPECT_THAT(text, testing::StartsWith("Host " + run({"uname", "-n"}).out));
}

}  // namespace
}  // namespace hwtap::test

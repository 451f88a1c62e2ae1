// A command behaves and ends under hwtap run and hwtap record as it does under env, which is the reference.
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

class CommandUnchanged : public testing::TestWithParam<std::string> {
 protected:
  Words watched(const Words& command) const {
    const Words output = GetParam() == "run" ? Words{"--json", output_} : Words{"-o", output_, "--force"};
    return Words{HWTAP, GetParam(), "--sources", "cpu"} + output + Words{"--"} + command;
  }

  void expect_same(const Words& command, const std::function<void()>& prepare = {}) const {
    const Outcome alone = run(Words{"env"} + command, prepare);
    const Outcome under = run(watched(command), prepare);
    EXPECT_EQ(under.status, alone.status) << command.back() << '\n' << under.err;
    EXPECT_EQ(under.out, alone.out) << command.back() << '\n' << under.err;
  }

  nlohmann::json summary() const {
    if (GetParam() == "run") return nlohmann::json::parse(contents(output_));
    const Outcome report =
        run({HWTAP, "report", output_, "-o", scratch_ / "page", "--json", scratch_ / "summary"});
    EXPECT_EQ(report.status, 0) << report.err;
    return nlohmann::json::parse(contents(scratch_ / "summary"));
  }

  // As waitpid gives it, which alone tells a death by signal from an exit with 128 plus its number.
  static int wait_status_of(const Words& words, const std::function<void(pid_t)>& once_started = {}) {
    Process process(words, [] {
      setpgid(0, 0);
      for (int number = 1; number < SIGRTMIN; ++number) (void)std::signal(number, SIG_DFL);
      const rlimit no_core{};
      setrlimit(RLIMIT_CORE, &no_core);
    });
    if (once_started) {
      EXPECT_EQ(process.line(), "started");
      once_started(process.pid());
    }
    siginfo_t ending{};
    waitid(P_PID, process.pid(), &ending, WEXITED | WNOWAIT);
    return ending.si_code == CLD_EXITED ? W_EXITCODE(ending.si_status, 0) : ending.si_status;
  }

  const Words sleeper_{"sh", "-c", "echo started; exec sleep 600"};
  Scratch scratch_;
  std::string output_ = scratch_ / "output";
};

INSTANTIATE_TEST_SUITE_P(Each, CommandUnchanged, testing::Values("run", "record"),
                         [](const auto& one) { return one.param; });

TEST_P(CommandUnchanged, DiesOfTheSignalThatKilledTheCommand) {
  for (const char* script : {"kill -INT $$", "kill -SEGV $$", "kill -KILL $$", "exit 130"}) {
    const Words command{"sh", "-c", script};
    EXPECT_EQ(wait_status_of(watched(command)), wait_status_of(command)) << script;
  }
}

TEST_P(CommandUnchanged, EverySignalSentToHwtapEndsTheCommandAndLeavesItsSummary) {
  for (const int number : {SIGHUP, SIGALRM, SIGXCPU, SIGVTALRM, SIGPIPE, SIGABRT, SIGRTMIN + 1}) {
    EXPECT_EQ(wait_status_of(watched(sleeper_), [=](pid_t pid) { kill(pid, number); }), number);
    EXPECT_EQ(summary()["exit_status"], 128 + number);
  }
}

TEST_P(CommandUnchanged, ASignalToTheGroupComesOnceAndSparesThePrivateEngine) {
  // Real-time signals queue, so the command can count them. Signals are passed on in order, so the second one
  // comes after any copy of the first.
  const Words counter{"python3", "-c",
                      "import signal, sys\n"
                      "both = {signal.SIGRTMIN, signal.SIGRTMIN + 1}\n"
                      "signal.pthread_sigmask(signal.SIG_BLOCK, both)\n"
                      "print('started', flush=True)\n"
                      "count = 0\n"
                      "while signal.sigwait(both) == signal.SIGRTMIN: count += 1\n"
                      "sys.exit(count)"};
  const auto to_group_then_leader = [](pid_t pid) {
    kill(-pid, SIGRTMIN);
    kill(pid, SIGRTMIN + 1);
  };
  EXPECT_EQ(wait_status_of(watched(counter), to_group_then_leader), W_EXITCODE(1, 0));

  EXPECT_EQ(wait_status_of(watched(sleeper_), [](pid_t pid) { kill(-pid, SIGTERM); }), SIGTERM);
  const nlohmann::json whole = summary();
  EXPECT_THAT(whole["gaps"], testing::IsEmpty());
  for (const auto& metric : whole["metrics"]) EXPECT_EQ(metric["status"], "ok") << metric;
}

TEST_P(CommandUnchanged, KeepsItsDescriptorsLimitsMaskAndDispositions) {
  const auto unusual_start = [] {
    dup2(STDOUT_FILENO, 9);
    close(STDIN_FILENO);
    (void)std::signal(SIGCHLD, SIG_IGN);
    (void)std::signal(SIGPIPE, SIG_IGN);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &one, nullptr);
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = 100;
    setrlimit(RLIMIT_NOFILE, &files);
  };
  expect_same({"ls", "/proc/self/fd"}, unusual_start);
  expect_same({"cat", "/proc/self/limits"}, unusual_start);
  expect_same({"grep", "-E", "^(Sig(Blk|Ign)|Cpus_allowed|Umask)", "/proc/self/status"}, unusual_start);
}

TEST_P(CommandUnchanged, InheritsAnAlarm) {
  expect_same({"python3", "-c", "import signal; print(signal.alarm(0) > 0)"}, [] { alarm(600); });
}

TEST_P(CommandUnchanged, AReaderSeesTheEndOfOutputThatTheCommandHasClosed) {
  Process process(watched(
      {"sh", "-c", "echo started; exec >&-; until [ -e $0 ]; do sleep 0.01; done", scratch_ / "done"}));
  EXPECT_EQ(process.line(), "started");
  EXPECT_EQ(process.line(), std::nullopt);
  scratch_.write("done", "");
  EXPECT_EQ(process.wait().status, 0);
}

TEST_P(CommandUnchanged, RunsAScriptWithNoInterpreterLine) {
  const std::string script = scratch_.write("script", "echo ran $1; exit 3\n");
  std::filesystem::permissions(script, std::filesystem::perms::owner_all);
  expect_same({script, "word"});
}

TEST_P(CommandUnchanged, WritesNoMessageIntoItsFileWhenStandardStreamsAreClosed) {
  const Outcome outcome = run(watched({"sh", "-c", "! echo lost >&2"}), [] {
    for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
  });
  EXPECT_EQ(outcome.status, 0);
  EXPECT_EQ(summary()["exit_status"], 0);
}

TEST_P(CommandUnchanged, RunsWhereItsLimitOnProcessesLeavesNoRoomForAnEngine) {
  if (geteuid() != 0 || SANITIZED) GTEST_SKIP() << "it takes root, to be a user with no processes";
  std::filesystem::permissions(scratch_.path(), std::filesystem::perms::all);
  if (run({"setpriv", "--reuid=23459", HWTAP, "--version"}).status != 0)
    GTEST_SKIP() << "other users cannot reach this build";
  for (const int most : {3, 12}) {
    // With the shell, its children fill all but a quarter of the limit.
    const std::string script =
        "for i in $(seq 2 " + std::to_string(most - most / 4) + "); do sleep 0.3 & done; wait; echo all ran";
    expect_same({"sh", "-c", script}, [=] {
      const rlimit limit{static_cast<rlim_t>(most), static_cast<rlim_t>(most)};
      if (setrlimit(RLIMIT_NPROC, &limit) != 0 || setuid(23457 + (GetParam() == "run" ? 1 : 0)) != 0)
        _exit(99);
    });
  }
}

TEST_P(CommandUnchanged, IsWatchedWhereDevShmIsReadOnlyOrSmall) {
  if (!enter_namespaces(CLONE_NEWNS)) GTEST_SKIP() << "it takes a mount namespace";
  ASSERT_EQ(mount("none", "/dev/shm", "tmpfs", MS_RDONLY, "size=64m"), 0);
  expect_same({MARKING_THREADS, "2", "5"});
  EXPECT_EQ(summary()["regions"][0]["calls"], 10);

  // Docker's size. The threads' rings would not fit in it.
  ASSERT_EQ(mount("none", "/dev/shm", "tmpfs", 0, "size=64m"), 0);
  expect_same({MARKING_THREADS, "96", "5", std::to_string(56 << 20)});
  EXPECT_EQ(summary()["regions"][0]["calls"], 480);
}

TEST_P(CommandUnchanged, RunsThoughItsOutputCannotBeWritten) {
  output_ = "/dev/full";
  const Outcome outcome = run(watched({"echo", "ran"}));
  EXPECT_EQ(outcome.out, "ran\n");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("No space left"));
}

TEST(RunOutput, GoesAfterWhatStandardOutputAlreadyHas) {
  const Scratch scratch;
  const Outcome outcome =
      run({"sh", "-c", R"(echo before; "$0" run --sources cpu --json /dev/stdout echo during)", HWTAP},
          [&] { (void)!freopen((scratch / "log").c_str(), "w", stdout); });
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(contents(scratch / "log"), testing::StartsWith("before\nduring\n{"));
}

TEST(RunPlacement, ThePrivateEngineLeavesTheCpuThatTheCommandIsPinnedTo) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  if (CPU_COUNT(&allowed) < 2) GTEST_SKIP() << "it takes two CPUs";
  // The command pins itself to the engine's CPU, and ends once the engine is elsewhere.
  const std::string script = R"sh(
    cpu() { "$0" info --json | sed -n 's/.*"sampler_cpu": \([0-9]*\).*/\1/p'; }
    first=$(cpu) && taskset -pc "$first" $$ >/dev/null || exit 2
    while [ "$(cpu)" = "$first" ]; do sleep 0.01; done)sh";
  const Outcome outcome = run({HWTAP, "run", "--sources", "cpu", "sh", "-c", script, HWTAP});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, Not(HasSubstr("had to share")));
}

}  // namespace
}  // namespace hwtap::test

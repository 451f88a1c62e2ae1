// The kernel source against the kernel's own files, and the life and the privacy of the BPF hooks.
#include <grp.h>
#include <linux/bpf.h>
#include <seccomp.h>
#include <sys/syscall.h>

#include <csignal>
#include <sstream>

#include "base/time.hpp"
#include "shm/pid_namespace.hpp"
#include "tests/support/delayed_run.hpp"
#include "tests/support/raw_client.hpp"

namespace hwtap::test {
namespace {
namespace kernel_source {

using Outcomes = shm::Answer::Outcome;

const shm::Request kTimeline{
    .kind = shm::Request::Kind::timeline, .id = 1, .groups = {std::to_string(shm::own_pid_namespace())}};

double switches_by_proc() {
  const std::string stat = contents("/proc/stat");
  return std::stod(stat.substr(stat.find("\nctxt ") + 6));
}

double cpu_seconds_of(pid_t process) {
  return std::stod(contents("/proc/" + std::to_string(process) + "/schedstat")) / 1e9;
}

double wait_seconds_of(pid_t process) {
  double run_ns = 0;
  double wait_ns = 0;
  std::istringstream(contents("/proc/" + std::to_string(process) + "/schedstat")) >> run_ns >> wait_ns;
  return wait_ns / 1e9;
}

bool is_loaded(int program_id) {
  bpf_attr wanted{};
  wanted.prog_id = program_id;
  return static_cast<bool>(
      Descriptor(static_cast<int>(syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &wanted, sizeof wanted))));
}

TEST(Alone, TheKernelSourceAgreesWithProc) {
  REQUIRE_BPF();
  RunningEngine engine({"--sources", "kernel", "--period", "1ms"});
  const std::string cpu = "cpu=" + std::to_string(real_cpus().back());
  const auto total = [&](const std::string& pattern) {
    double sum = 0;
    engine.next("kernel.switches{" + cpu + '}');
    for (const Metric metric : engine.reader().list(pattern)) sum += engine.reader().read(metric).value;
    return sum;
  };
  const Hog first(pinned_to(real_cpus().back()));
  const Hog second(pinned_to(real_cpus().back()));
  const auto ran = [&] { return cpu_seconds_of(first.pid()) + cpu_seconds_of(second.pid()); };
  const auto waited = [&] { return wait_seconds_of(first.pid()) + wait_seconds_of(second.pid()); };
  const std::string busy = "kernel.time{" + cpu + ",mode=busy}";
  const std::string idle = "kernel.time{" + cpu + ",mode=idle}";
  const std::string wait = "kernel.wait_time{" + cpu + '}';

  // Each of ours is read outside the kernel's, or inside it, so that it bounds the other.
  const double outer_switches = switches_by_proc();
  const std::array before{total("kernel.switches"), total(busy), total(idle), total(wait),
                          seconds_of(engine.next(busy).time_ns)};
  const std::array inner{switches_by_proc(), ran(), waited()};
  ASSERT_TRUE(eventually([&] { return ran() > inner[1] + 0.5; }));
  const std::array inside{switches_by_proc() - inner[0], ran() - inner[1], waited() - inner[2]};
  const double switches = total("kernel.switches") - before[0];
  EXPECT_GE(switches, inside[0]);
  EXPECT_LE(switches, switches_by_proc() - outer_switches + 100);
  EXPECT_GE(total(busy) - before[1], 0.9 * inside[1]);
  EXPECT_EQ(total(idle), before[2]);
  EXPECT_GE(total(wait) - before[3], 0.95 * inside[2]);
  EXPECT_LE(engine.next(wait).value - before[3], 3 * (seconds_of(engine.next(wait).time_ns) - before[4]));
}

TEST(KernelSource, ACpusModesAddUpToTheTimeThatPassed) {
  REQUIRE_BPF();
  const RealRun report = real_run({"-m", "kernel.time{cpu=0}", "sleep", "0.3"});
  double rate = 0;
  for (const nlohmann::json& metric : report.summary["metrics"]) rate += metric["rate"].get<double>();
  EXPECT_EQ(report.summary["metrics"].size(), 4);
  EXPECT_NEAR(rate, 1, 0.02);
}

TEST(KernelSource, HasHooksOnlyWhileSomethingAsks) {
  REQUIRE_BPF();
  RunningEngine engine({});
  const auto hooks = [&] { return bpf_held_by(engine.process().pid()).hooks; };
  EXPECT_THAT(bpf_held_by(engine.process().pid()).program_ids, testing::IsEmpty());
  {
    Process watch(
        {HWTAP, "--segment", engine.segment(), "watch", "kernel.switches{cpu=0}", "--csv", "-i", "10ms"});
    EXPECT_TRUE(eventually([&] { return watch.line().value_or("").find(",ok") != std::string::npos; }));
    EXPECT_GT(hooks(), 0);
  }
  EXPECT_TRUE(eventually([&] { return hooks() == 0; }));
  {
    const RawClient reader(engine.segment());
    EXPECT_EQ(reader.ask(kTimeline).value_or(shm::Answer{Outcomes::late}).outcome, Outcomes::granted);
    EXPECT_GT(hooks(), 0);
  }
  EXPECT_TRUE(eventually([&] { return hooks() == 0; }));
  const Outcome again =
      run({HWTAP, "--segment", engine.segment(), "get", "kernel.switches{cpu=0}", "--json"});
  EXPECT_THAT(again.out, HasSubstr(R"("status":"ok")")) << again.err;
}

TEST(KernelSource, AKilledEngineLeavesNoProgram) {
  REQUIRE_BPF();
  RunningEngine engine({"--sources", "kernel"});
  const RawClient reader(engine.segment());
  reader.ask(kTimeline);
  const std::set<int> programs = bpf_held_by(engine.process().pid()).program_ids;
  ASSERT_TRUE(programs.size() > 10 && std::ranges::all_of(programs, is_loaded));
  engine.stop(SIGKILL);
  EXPECT_TRUE(eventually([&] { return std::ranges::none_of(programs, is_loaded); }));
}

TEST(KernelSource, SaysWhyItIsMissingAndTheRestRuns) {
  REQUIRE_BPF();
  const auto refuse_bpf = [] {
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(bpf), 0);
    seccomp_load(filter);
    seccomp_release(filter);
  };
  const Words no_btf{"unshare", "--mount", "sh", "-c", R"(mount -t tmpfs none /sys/kernel/btf && exec "$@")",
                     "sh"};
  const Words no_capability{"setpriv", "--bounding-set=-bpf,-sys_admin"};
  for (const auto& [launcher, why] : {std::pair(no_btf, "CONFIG_DEBUG_INFO_BTF"),
                                      {no_capability, "CAP_BPF"},
                                      {Words(), "refused to load"}}) {
    const std::function<void()> prepare = launcher.empty() ? refuse_bpf : std::function<void()>();
    const Outcome doctor = run(launcher + Words{HWTAP, "doctor"}, prepare);
    EXPECT_EQ(doctor.status, 0) << doctor.err;
    EXPECT_THAT(unwrapped(doctor.out), AllOf(HasSubstr(why), HasSubstr("There is no timeline")));
    const Outcome watched = run(launcher + Words{HWTAP, "run", DELAYED, "computing", "0.2", "5"}, prepare);
    EXPECT_EQ(watched.status, 0);
    EXPECT_THAT(watched.err,
                AllOf(HasSubstr("Slow 'request'"), Not(HasSubstr("Evidence: the kernel's timeline"))));
  }
}

// What nobody's run has, on an engine of root's that every user may read.
DelayedRun nobodys_run_on(RunningEngine& engine) {
  chmod(engine.segment().substr(0, engine.segment().rfind('/')).c_str(), 0755);
  const DelayedForAll program;
  const Hog hog(pinned_to(real_cpus().back()), "secret-name");
  return delayed_run(Words{"--segment", engine.segment()} + program.words({"none", "0.2", "5"}), as_nobody());
}

TEST(Alone, TheTimelineAndItsCountersNeverReachEveryone) {
  REQUIRE_BPF();
  RunningEngine engine({}, "readers = 'everyone'\n");
  EXPECT_NE(nobodys_run_on(engine).evidence(), "kernel");
  EXPECT_TRUE(
      refused(run({HWTAP, "--segment", engine.segment(), "get", "kernel.switches"}), 1, {"privileged"}));
  EXPECT_THAT(bpf_held_by(engine.process().pid()).program_ids, testing::IsEmpty());
  const Scratch scratch;
  EXPECT_TRUE(refused(run({HWTAPD, "--config", scratch.write("c.toml", "timeline = 'everyone'\n")}), 2,
                      {"timeline", "not everyone"}));
}

TEST(Alone, AGroupThatIsGrantedTheTimelineSeesNoOtherUsersTasks) {
  REQUIRE_BPF();
  const group* nobodys = getgrgid(65534);  // NOLINT(concurrency-mt-unsafe)
  if (nobodys == nullptr) GTEST_SKIP() << "there is no group 65534";
  RunningEngine engine({},
                       "readers = 'everyone'\ntimeline = 'group:" + std::string(nobodys->gr_name) + "'\n");
  const DelayedRun report = nobodys_run_on(engine);
  EXPECT_EQ(report.evidence(), "kernel") << report.text;
  EXPECT_EQ(report.cause(0).value("other_user", false), true) << report.text;
  EXPECT_FALSE(report.cause(0).contains("pid"));
  EXPECT_THAT(report.marks().dump(), Not(HasSubstr("secret-name")));
}

TEST(KernelSource, AnOwnerCanTurnTheTimelineOff) {
  RunningEngine engine({"--sources", "cpu"}, "timeline = ' Off '\n");
  EXPECT_EQ(RawClient(engine.segment()).ask(kTimeline).value_or(shm::Answer{}).outcome,
            Outcomes::not_allowed);
}

}  // namespace kernel_source
}  // namespace
}  // namespace hwtap::test

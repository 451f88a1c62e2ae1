// Starting, stopping and who may read.
#include <sched.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

const Words kQuick{"--period", "5ms", "--sources", "cpu,memory"};

bool all_stale(Reader& reader) {
  return std::ranges::all_of(reader.list(),
                             [&](Metric metric) { return reader.read(metric).status == HWTAP_STALE; });
}

TEST(Life, SigtermAndSigintLeaveNothingBehind) {
  for (const int signal : {SIGTERM, SIGINT}) {
    RunningEngine engine(kQuick);
    const Outcome outcome = engine.stop(signal);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
    EXPECT_FALSE(exists(engine.segment()));
    EXPECT_FALSE(exists(engine.segment() + ".lock"));
    EXPECT_TRUE(all_stale(engine.reader()));
  }
}

TEST(Life, ReadyComesAfterTheFirstReadsUnlessTheyTakeAlmostASecond) {
  const auto began = std::chrono::steady_clock::now();
  const RunningEngine engine(kQuick, "", {}, RunningEngine::Await::ready);
  EXPECT_TRUE(has_read_all(engine.segment()) ||
              std::chrono::steady_clock::now() - began >= std::chrono::milliseconds(900));
}

TEST(Life, ASecondEngineIsRefusedAndTheFirstCarriesOn) {
  RunningEngine engine(kQuick);
  EXPECT_TRUE(refused(run({HWTAPD, "--segment", engine.segment()}), 1, {"already running", "--segment"}));
  EXPECT_TRUE(exists(engine.segment() + ".lock"));
  EXPECT_EQ(engine.next("cpu.ctxt").status, HWTAP_OK);
  EXPECT_EQ(Reader(engine.segment()).refresh(), HWTAP_OK);
}

TEST(Life, AStoppedEngineTurnsEveryValueStaleUntilItContinues) {
  RunningEngine engine(kQuick, "[source.memory]\nperiod = '1h'");
  engine.next("cpu.ctxt");  // until its second sample, a group has no deadlines to miss
  engine.process().signal(SIGSTOP);
  EXPECT_TRUE(eventually([&] { return all_stale(engine.reader()); }));
  engine.process().signal(SIGCONT);
  EXPECT_TRUE(engine.turns("cpu.ctxt", HWTAP_OK));
  EXPECT_TRUE(eventually([&] { return engine.value("engine.missed_ticks{group=cpu}") >= 20; }));
}

TEST(Life, AKilledEngineIsStaleAndItsSuccessorIsFollowed) {
  RunningEngine engine(kQuick);
  const Metric metric = engine.reader().find("cpu.ctxt");
  engine.stop(SIGKILL);
  EXPECT_TRUE(eventually([&] { return all_stale(engine.reader()); }));
  // Samples can expire before the heartbeat does.
  EXPECT_TRUE(eventually([&] { return engine.reader().refresh() == HWTAP_ERROR_NO_ENGINE; }));
  engine.start();
  EXPECT_TRUE(eventually([&] { return engine.reader().refresh() == HWTAP_RESTARTED; }));
  EXPECT_TRUE(eventually([&] { return engine.reader().read(metric).status == HWTAP_OK; }));
}

TEST(Life, ReadersSetsTheSegmentsMode) {
  const std::string group = "group:" + std::to_string(getegid());
  for (const auto& [readers, mode] :
       {std::pair{"owner", 0600U}, {group.c_str(), 0640U}, {"everyone", 0644U}}) {
    const RunningEngine engine(kQuick + Words{"--readers", readers}, "", [] { umask(0777); });
    struct stat status {};
    stat(engine.segment().c_str(), &status);
    EXPECT_EQ(status.st_mode & 0777, mode);
  }
}

TEST(Life, TheSamplerIsPinnedInBothWaysOfWaiting) {
  const std::string cpu = std::to_string(sched_getcpu());
  for (const std::string wait : {"sleep", "spin"}) {
    RunningEngine engine({"--cpu", cpu, "--sources", "cpu"}, "wait = '" + wait + "'");
    EXPECT_TRUE(engine.shows("engine.lane{group=cpu}", 2));
    EXPECT_EQ(engine.next("cpu.ctxt").status, HWTAP_OK);
    std::string sampler;
    for (const auto& thread :
         std::filesystem::directory_iterator("/proc/" + std::to_string(engine.process().pid()) + "/task")) {
      if (contents(thread.path() / "comm") == "hwtap-sampler\n") sampler = contents(thread.path() / "status");
    }
    EXPECT_THAT(sampler, HasSubstr("Cpus_allowed_list:\t" + cpu + '\n'));
  }
}

TEST(Life, APeriodStopsAtTheSourcesMinimumUnlessItsSectionSaysOtherwise) {
  RunningEngine engine({"--period", "10us", "--sources", "cpu,memory,net"},
                       "[source.memory]\nperiod = '500us'\n[source.net]\nperiod = '1ms'\nhistory = '30s'");
  const auto describe = [&](const char* pattern) {
    return engine.reader().describe(engine.reader().find(pattern));
  };
  EXPECT_EQ(describe("cpu.ctxt").period_ns, 1'000'000);
  EXPECT_EQ(describe("memory.MemFree").period_ns, 500'000);
  EXPECT_LE(describe("memory.MemFree").history * engine.reader().list("memory.*").size() * 8, 4U << 20);
  EXPECT_GE(describe("net.rx_bytes{device=lo}").history, 30'000U);
}

TEST(Life, BadOptionsGetOneMessage) {
  const Scratch scratch;
  const auto with = [&](const Words& options) {
    return run(Words{HWTAPD, "--segment", scratch / "s"} + options);
  };
  EXPECT_TRUE(refused(with({"--period", "5"}), 2, {"--period", "no unit", "10ms"}));
  EXPECT_TRUE(refused(with({"--sources", "cpu,nett"}), 2, {"'nett'", "'net'"}));
  EXPECT_TRUE(refused(with({"--cpu", "8000"}), 2, {"CPU 8000", "choose another"}));
  EXPECT_TRUE(refused(with({"--readers", "all"}), 2, {"everyone"}));
  EXPECT_TRUE(refused(with({"--root", scratch / "none"}), 2, {"not a directory"}));
  EXPECT_TRUE(refused(with({"--config", scratch / "none"}), 2, {"No such file"}));
  EXPECT_TRUE(refused(with({"--config", scratch.path()}), 2, {"Is a directory"}));
  EXPECT_TRUE(refused(with({"--colour"}), 2, {"--colour", "--help"}));
  EXPECT_TRUE(refused(run({HWTAPD, "--segment", scratch / "no/such"}), 1, {"No such file", "--segment"}));
  EXPECT_TRUE(std::filesystem::is_empty(scratch.path()));
  scratch.write("s", "results");
  EXPECT_TRUE(refused(with({}), 1, {"left alone"}));
  EXPECT_EQ(contents(scratch / "s"), "results");
}

}  // namespace
}  // namespace hwtap::test

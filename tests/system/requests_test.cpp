// Samples and periods on request, through the public library and the programs.
#include <sched.h>
#include <sys/mount.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

#include "base/time.hpp"
#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

using namespace std::chrono_literals;
using testing::ContainsRegex;

class Requests : public testing::Test {
 protected:
  // Its own ticks are so far apart that any new sample was asked for.
  RunningEngine& start(const std::string& config = "", const Words& options = {"--period", "1h"},
                       const std::function<void()>& prepare = {}) {
    return engine_.emplace(options + Words{"--sources", "cpu,memory,file"},
                           config + '\n' + file_section("n", scratch_.write("n", "1"), "kind = 'counter'"),
                           prepare);
  }

  std::chrono::nanoseconds period_of(const std::string& pattern) {
    return std::chrono::nanoseconds(engine_->reader().describe(engine_->reader().find(pattern)).period_ns);
  }

  std::uint64_t sequence_of(const std::string& pattern) { return engine_->read(pattern).sequence; }

  // A busy machine may keep the engine from answering in time.
  static bool samples_now(const Reader& reader, const std::vector<Metric>& metrics = {}) {
    return eventually(
        [&] { return hwtap_sample_now(reader.get(), metrics.data(), metrics.size()) == HWTAP_OK; });
  }

  static std::chrono::nanoseconds hold(const Reader& reader, std::chrono::nanoseconds period,
                                       const std::vector<Metric>& metrics = {}) {
    std::int64_t granted_ns = 0;
    EXPECT_TRUE(eventually([&] {
      return hwtap_request_period(reader.get(), metrics.data(), metrics.size(), period.count(),
                                  &granted_ns) >= 0;
    }));
    return std::chrono::nanoseconds(granted_ns);
  }

  Scratch scratch_;
  std::optional<RunningEngine> engine_;
};

TEST_F(Requests, ASampleNowCanBeReadOnReturnOnEveryLane) {
  for (const auto& prepare : {std::function<void()>(), std::function<void()>(forbid_io_uring)}) {
    const Reader& reader = start("", {"--period", "1h"}, prepare).reader();
    const Metric count = reader.find("file.n");
    for (int value = 2; value < 6; ++value) {
      scratch_.write("n", std::to_string(value));
      const std::int64_t before_ns = monotonic_ns();
      ASSERT_TRUE(samples_now(reader));
      EXPECT_EQ(reader.read(count).value, value);
      EXPECT_GT(reader.read(reader.find("cpu.ctxt")).time_ns, before_ns);
    }
  }
}

TEST_F(Requests, ASpinningEngineAnswersToo) {
  const Reader& reader = start("wait = 'spin'").reader();
  const std::uint64_t before = sequence_of("cpu.ctxt");
  ASSERT_TRUE(samples_now(reader));
  EXPECT_GT(sequence_of("cpu.ctxt"), before);
}

TEST_F(Requests, OnlyTheGroupsThatWereNamedAreSampled) {
  const Reader& reader = start().reader();
  const std::uint64_t memory = sequence_of("memory.MemFree");
  const std::uint64_t cpu = sequence_of("cpu.ctxt");
  ASSERT_TRUE(samples_now(reader, {reader.find("cpu.ctxt")}));
  EXPECT_GT(sequence_of("cpu.ctxt"), cpu);
  EXPECT_EQ(sequence_of("memory.MemFree"), memory);
}

TEST_F(Requests, APeriodServesEveryReaderUntilItIsGivenUpOrItsReaderCloses) {
  start("request_budget = '100 %'", {"--period", "2s"});
  std::optional<Reader> asker(std::in_place, engine_->segment());
  const std::vector<Metric> cpu{asker->find("cpu.ctxt")};
  for (const bool closes : {false, true}) {
    EXPECT_EQ(hold(*asker, 20ms, cpu), 20ms);
    EXPECT_TRUE(eventually([&] { return period_of("cpu.ctxt") == 20ms; }));
    EXPECT_TRUE(engine_->shows("engine.period{group=cpu}", 0.02));
    EXPECT_EQ(period_of("memory.MemFree"), 2s);
    if (closes) asker.reset();
    if (!closes) EXPECT_EQ(hold(*asker, 0ms, cpu), 2s);
    EXPECT_TRUE(eventually([&] { return period_of("cpu.ctxt") == 2s; }));
  }
}

TEST_F(Requests, TheShortestPeriodThatAnyReaderHoldsIsInForce) {
  start("request_budget = '100%'", {"--period", "2s"});
  const Reader slower(engine_->segment());
  std::optional<Reader> faster(std::in_place, engine_->segment());
  EXPECT_EQ(hold(*faster, 20ms), 20ms);
  EXPECT_EQ(hold(slower, 50ms), 20ms);
  faster.reset();
  EXPECT_TRUE(eventually([&] { return period_of("cpu.ctxt") == 50ms; }));
}

TEST_F(Requests, APeriodEndsWithAReaderThatIsKilledThoughItsChildKeepsTheConnection) {
  start("request_budget = '100%'", {"--period", "2s"});
  std::array<int, 2> lifeline{};
  ASSERT_EQ(pipe(lifeline.data()), 0);
  const pid_t asker = fork();
  if (asker == 0) {
    close(lifeline[1]);
    const Reader reader(engine_->segment());
    hold(reader, 20ms);
    if (fork() != 0) (void)raise(SIGSTOP);
    char byte = 0;
    _exit(static_cast<int>(read(lifeline[0], &byte, 1)));
  }
  waitpid(asker, nullptr, WUNTRACED);
  EXPECT_TRUE(eventually([&] { return period_of("cpu.ctxt") == 20ms; }));
  kill(asker, SIGKILL);
  waitpid(asker, nullptr, 0);
  EXPECT_TRUE(eventually([&] { return period_of("cpu.ctxt") == 2s; }));
  for (const int end : lifeline) close(end);
}

TEST_F(Requests, TakeNoHandleOrHistoryFromAnotherReader) {
  const Reader& other = start("request_budget = '100%'\nhistory = '10min'", {"--period", "2min"}).reader();
  const Metric count = other.find("file.n");
  const std::uint32_t own_slots = other.describe(count).history;
  const Value first = other.read(count);
  scratch_.write("n", "7");
  const Reader asker(engine_->segment());
  for (std::uint32_t i = 0; i < 2 * own_slots; ++i) ASSERT_TRUE(samples_now(asker));
  EXPECT_LE(hold(asker, 20ms, {asker.find("file.n")}), 20ms);
  ASSERT_TRUE(
      eventually([&] { return other.read(count).sequence > first.sequence + std::uint64_t{8} * own_slots; }));

  Samples samples;
  EXPECT_EQ(other.read_around({count}, first.time_ns, samples), HWTAP_OK);
  EXPECT_EQ(samples.at(0).value, 1);
  std::uint64_t cursor = first.sequence;
  EXPECT_EQ(other.read_since({count}, cursor, samples), HWTAP_OK);
  EXPECT_EQ(samples.lost(), 0);
  for (std::size_t i = 0; i < samples.size(); ++i) EXPECT_EQ(samples.at(i).sequence, first.sequence + 1 + i);
  EXPECT_EQ(samples.at(samples.size() - 1).value, 7);
}

TEST_F(Requests, APeriodIsNoShorterThanTheRoomForHistoryAllows) {
  // Ten seconds at 1 ms would be 10,000 slots of 64 bytes, which is more than the whole segment.
  const Reader& reader = start("request_budget = '100%'\ncapacity = '512KiB'", {"--period", "1s"}).reader();
  const Metric count = reader.find("file.n");
  const auto granted = hold(reader, 1ms, {count});
  EXPECT_GT(granted, 1ms);
  EXPECT_LT(granted, 1s);
  EXPECT_TRUE(eventually([&] { return reader.describe(count).history * granted >= 10s; }));
}

TEST_F(Requests, ASourcesMinimumHoldsAndTheAnswerSaysSo) {
  const Reader& reader = start("request_budget = '100%'\nhistory = '1s'", {"--period", "1s"}).reader();
  const Metric own = reader.find("engine.cpu_time");
  std::int64_t granted_ns = 0;
  EXPECT_TRUE(eventually(
      [&] { return hwtap_request_period(reader.get(), &own, 1, 1'000'000, &granted_ns) == HWTAP_LIMITED; }));
  EXPECT_EQ(granted_ns, 100'000'000);
  EXPECT_TRUE(eventually([&] { return hwtap_sample_now(reader.get(), &own, 1) == HWTAP_LIMITED; }));
  EXPECT_THAT(hwtap_last_error(), HasSubstr("request_budget"));
}

TEST_F(Requests, ValuesThatWereMadePublicKeepTheirOwnersPeriod) {
  const Reader& reader =
      start("request_budget = '100%'\n[source.file]\npublic = true", {"--period", "1s"}).reader();
  EXPECT_EQ(hold(reader, 10ms, {reader.find("file.n")}), 1s);
}

TEST_F(Requests, TheBudgetBoundsAllReadersTogether) {
  // No machine reads /proc/stat in a microsecond, which is all that this leaves for each millisecond.
  start("request_budget = '0.1%'\nhistory = '1s'", {"--period", "1s"});
  std::vector<Reader> readers;
  for (int i = 0; i < 5; ++i) EXPECT_GT(hold(readers.emplace_back(engine_->segment()), 1ms), 1ms);
  const std::string doctor = run({HWTAP, "doctor", "--segment", engine_->segment()}).out;
  EXPECT_THAT(doctor,
              ContainsRegex("the budget is 0.1 % of a core, and (no reader|these periods take 0\\.[01])"));
}

TEST_F(Requests, ABudgetOfNothingGrantsNothing) {
  const Reader& reader = start("request_budget = 0").reader();
  const std::uint64_t before = sequence_of("cpu.ctxt");
  EXPECT_TRUE(eventually([&] { return hwtap_sample_now(reader.get(), nullptr, 0) == HWTAP_LIMITED; }));
  EXPECT_EQ(hold(reader, 10ms), 1h);
  EXPECT_EQ(sequence_of("cpu.ctxt"), before);
}

TEST_F(Requests, ABudgetThatCouldMeanTwoThingsIsRefused) {
  for (const char* budget : {"1", "0.1", "'ten'", "'101%'", "'-1%'", "'%'", "'nan%'"}) {
    const std::string config = scratch_.write("bad.toml", std::string("request_budget = ") + budget);
    EXPECT_TRUE(refused(run({HWTAPD, "check", "--config", config}), 2, {"request_budget", "10%"})) << budget;
  }
}

TEST_F(Requests, BadArgumentsAreRefused) {
  const Reader& reader = start().reader();
  const Metric unknown = 1'000'000;
  std::int64_t granted_ns = 1;
  EXPECT_EQ(hwtap_sample_now(nullptr, nullptr, 0), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(hwtap_sample_now(reader.get(), nullptr, 1), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(hwtap_sample_now(reader.get(), &unknown, 1), HWTAP_ERROR_ARGUMENT);
  for (const std::int64_t period_ns : {std::int64_t{-1}, std::int64_t{10}, INT64_MAX})
    EXPECT_EQ(hwtap_request_period(reader.get(), nullptr, 0, period_ns, &granted_ns), HWTAP_ERROR_ARGUMENT);
  EXPECT_EQ(granted_ns, 0);
  EXPECT_TRUE(
      refused(run({HWTAP, "get", "--segment", engine_->segment(), "--period", "10"}), 2, {"--period"}));
}

TEST_F(Requests, ARefreshAsksANewEngineForWhatWasHeld) {
  start("request_budget = '100%'", {"--period", "2s"});
  hold(engine_->reader(), 20ms, {engine_->reader().find("cpu.ctxt")});
  engine_->stop(SIGKILL);
  engine_->start();
  EXPECT_EQ(engine_->reader().refresh(), HWTAP_RESTARTED);
  EXPECT_TRUE(eventually([&] { return period_of("cpu.ctxt") == 20ms; }));
  EXPECT_EQ(period_of("memory.MemFree"), 2s);
}

TEST_F(Requests, APeriodOutlastsTheEnginesMoveToANewSegment) {
  start("request_budget = '100%'", {"--period", "2s"});
  const Reader asker(engine_->segment());
  hold(asker, 20ms);
  std::filesystem::remove(engine_->segment());
  std::filesystem::remove(engine_->segment() + ".socket");
  Reader& reader = engine_->reader();
  ASSERT_TRUE(eventually([&] { return reader.refresh() == HWTAP_RESTARTED; }));
  EXPECT_TRUE(eventually([&] {
    const Description about = reader.describe(reader.find("cpu.ctxt"));
    return about.period_ns == 20'000'000 && about.history >= 500;
  }));
  EXPECT_TRUE(samples_now(reader));
}

TEST_F(Requests, PeriodBesideSegmentIsHeldWhileTheCommandRunsAndTheDoctorShowsIt) {
  start("request_budget = '100%'", {"--period", "2s"});
  Process watcher(
      {HWTAP, "--segment", engine_->segment(), "--period", "20 ms", "watch", "cpu.ctxt", "--csv"});
  ASSERT_TRUE(watcher.line());
  EXPECT_TRUE(eventually([&] { return period_of("cpu.ctxt") == 20ms; }));
  EXPECT_THAT(run({HWTAP, "doctor", "--segment", engine_->segment()}).out,
              ContainsRegex(std::to_string(watcher.pid()) + " +hwtap +[0-9]+ +20.0 ms +20.0 ms +1 "));
  watcher.signal(SIGKILL);
  EXPECT_TRUE(eventually([&] { return period_of("cpu.ctxt") == 2s; }));
  EXPECT_THAT(
      run({HWTAP, "get", "engine.cpu_time", "--json", "--segment", engine_->segment(), "--period", "1ms"})
          .err,
      HasSubstr("A period of 1.00 ms was asked for, but the engine granted 100 ms"));
}

TEST_F(Requests, WorkThroughADirectoryThatIsBoundReadOnlyAtALongPath) {
  if (!enter_namespaces(CLONE_NEWNS)) GTEST_SKIP() << "this user may not make a mount namespace";
  start();
  const std::string inside = scratch_ / std::string(200, 'd');
  std::filesystem::create_directory(inside);
  const std::string outside = std::filesystem::path(engine_->segment()).parent_path();
  ASSERT_EQ(mount(outside.c_str(), inside.c_str(), nullptr, MS_BIND, nullptr), 0);
  ASSERT_EQ(mount(nullptr, inside.c_str(), nullptr, MS_BIND | MS_REMOUNT | MS_RDONLY, nullptr), 0);
  EXPECT_TRUE(samples_now(Reader(inside + "/segment")));
  umount2(inside.c_str(), MNT_DETACH);
}

}  // namespace
}  // namespace hwtap::test

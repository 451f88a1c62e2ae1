#include <sys/stat.h>

#include <csignal>

#include "tests/support/fake_gpus.hpp"
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

using testing::ContainsRegex;

std::string doctor_on(const std::string& governor, const char* boost, const char* clock, const char* isolated,
                      const std::string& steal) {
  const Scratch root;
  const std::string system = "sys/devices/system/";
  root.write(system + "cpu/online", "0-4095\n");
  root.write(system + "cpu/cpu0/cpufreq/scaling_governor", governor);
  root.write(system + "cpu/cpufreq/boost", boost);
  root.write(system + "cpu/smt/active", boost);
  root.write(system + "cpu/isolated", isolated);
  root.write(system + "clocksource/clocksource0/current_clocksource", clock);
  root.write("proc/stat", "cpu 500 0 0 400 0 0 0 " + steal + " 0 0\n");
  const Outcome outcome = run({HWTAP, "doctor", "--root", root.path()});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  return outcome.out;
}

TEST(Doctor, NamesEachSourceOfNoiseAndItsCure) {
  const std::string noisy = doctor_on("powersave", "1", "hpet", "", "100");
  for (const char* line : {"governor +noisy +powersave on CPUs 0", "turbo +noisy", "SMT +noisy",
                           "isolation +noisy", "clock source +noisy +hpet", "steal time +noisy +10.00 %",
                           "\ncpu +sampled +10 +100 ms +[0-9.]+ .s +[0-9.]+ % +12.8 s",
                           "schedstat +absent[^\n]*CONFIG_SCHEDSTATS", "nvidia +off[^\n]*--sources"}) {
    EXPECT_THAT(noisy, ContainsRegex(line));
  }
  EXPECT_THAT(doctor_on("performance", "0", "tsc", "4000-4003", "0"),
              AllOf(Not(HasSubstr("noisy")), HasSubstr("isolated: 4000-4003")));
}

TEST(Doctor, FailsWhenASourceIsStaleOrTheEngineIsDead) {
  const FakeGpus gpus;
  RunningEngine engine({"--sources", "nvidia,memory"}, "", gpus.prepare());
  const auto doctor = [&] { return run({HWTAP, "doctor", "--segment", engine.segment()}); };
  EXPECT_TRUE(eventually([&] { return doctor().status == 0; }));
  gpus.tell("0.clock1 hang");
  EXPECT_TRUE(engine.turns("gpu.clock{gpu=0}", HWTAP_STALE));
  const Outcome stale = doctor();
  EXPECT_EQ(stale.status, 1);
  EXPECT_THAT(stale.out, AllOf(ContainsRegex("nvidia +stale"), ContainsRegex("memory +sampled")));
  engine.stop(SIGKILL);
  EXPECT_TRUE(eventually([&] { return doctor().err.find("dead") != std::string::npos; }));
  EXPECT_EQ(doctor().status, 1);
}

}  // namespace
}  // namespace hwtap::test

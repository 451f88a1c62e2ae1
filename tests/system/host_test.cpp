// Host sources for which there is no expected file, and CPUs that come and go.
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

class Host : public testing::Test {
 protected:
  RunningEngine& start(const std::string& source, const std::string& more = "") {
    return engine_.emplace(Words{"--root", root_.path(), "--sources", source},
                           "[source." + source + "]\nperiod = '5ms'\n" + more);
  }

  void expect(const std::map<std::string, double>& expected) {
    for (const auto& [pattern, number] : expected) EXPECT_TRUE(engine_->shows(pattern, number));
  }

  Scratch root_;
  std::optional<RunningEngine> engine_;
};

TEST_F(Host, ACpuGoingOfflineAndReturningCostsNoOtherItsInterrupts) {
  const auto give = [&](const std::string& heading, const std::string& timer, const std::string& card) {
    root_.write("proc/interrupts", heading + "\n 24: " + card + "  PCI-MSI 1-edge      eth0-rx\nLOC: " +
                                       timer + "   Local timer interrupts\nERR: 9\n");
  };
  give("CPU0 CPU1 CPU2", "10 20 4294967290", "0 0 5");
  RunningEngine& engine = start("interrupts");
  expect({{"interrupts.total{cpu=2}", 4294967295}, {"interrupts.count{irq=24,name=eth0-rx}", 5}});
  give("CPU0 CPU2", "11 4", "3 6");
  expect({{"interrupts.count{cpu=2,irq=LOC}", 0x1p32 + 4},
          {"interrupts.total{cpu=2}", 0x1p32 + 10},
          {"interrupts.total{cpu=0}", 14}});
  EXPECT_TRUE(engine.turns("interrupts.total{cpu=1}", HWTAP_UNAVAILABLE));
  give("CPU0 CPU1 CPU2", "12 25 4", "3 0 6");
  expect({{"interrupts.total{cpu=1}", 25},
          {"interrupts.total{cpu=0}", 15},
          {"interrupts.count{cpu=1,irq=LOC}", 25}});
}

TEST_F(Host, AHandlerJoiningASharedInterruptAddsNothingToTheTotal) {
  root_.write("proc/interrupts", "CPU0\n 16: 5000  IO-APIC 16-fasteoi   ehci_hcd\n");
  start("interrupts");
  expect({{"interrupts.total", 5000}});
  root_.write("proc/interrupts", "CPU0\n 16: 5001  IO-APIC 16-fasteoi   ehci_hcd, i801_smbus\n");
  expect({{"interrupts.total", 5001}});
}

TEST_F(Host, AnEngineThatWaitsIsNotCountedAsWaitingForIo) {
  root_.write("sys/class/thermal/thermal_zone0/temp", "1000\n");
  RunningEngine engine({"--root", root_.path(), "--period", "60s"});
  EXPECT_TRUE(engine.shows("thermal.temp", 1));
  EXPECT_TRUE(
      eventually([] { return contents("/proc/stat").find("procs_blocked 0\n") != std::string::npos; }));
}

TEST_F(Host, IdleStatesAreNamedAndOutlastAnotherCpusLoss) {
  const auto file = [](int cpu, const char* name) {
    return "sys/devices/system/cpu/cpu" + std::to_string(cpu) + "/cpuidle/state1/" + name;
  };
  for (const int cpu : {0, 1}) {
    root_.write(file(cpu, "name"), "C1E\n");
    root_.write(file(cpu, "time"), "2500000\n");
    root_.write(file(cpu, "usage"), "7\n");
  }
  RunningEngine& engine = start("cpuidle");
  expect({{"cpuidle.time{cpu=1,state=C1E}", 2.5}, {"cpuidle.usage{cpu=0}", 7}});
  root_.remove("sys/devices/system/cpu/cpu1/cpuidle");
  root_.write(file(0, "usage"), "9\n");
  EXPECT_TRUE(engine.turns("cpuidle.usage{cpu=1}", HWTAP_UNAVAILABLE));
  root_.write(file(1, "usage"), "8\n");
  expect({{"cpuidle.usage{cpu=0}", 9}, {"cpuidle.usage{cpu=1}", 8}});
}

TEST_F(Host, BothVersionsOfControlGroupsGiveTheSameMetrics) {
  const std::map<std::string, double> expected{{"cgroup.cpu_usage{path=/jobs/a}", 2},
                                               {"cgroup.nr_throttled{path=/jobs/a}", 4},
                                               {"cgroup.throttled_time{path=/jobs/a}", 0.5},
                                               {"cgroup.memory_current{path=/jobs/a}", 8192}};
  const std::string top = "sys/fs/cgroup/";
  root_.write(top + "cpu,cpuacct/jobs/a/cpuacct.usage", "2000000000\n");
  root_.write(top + "cpu,cpuacct/jobs/a/cpu.stat",
              "nr_periods 9\nnr_throttled 4\nthrottled_time 500000000\n");
  root_.write(top + "memory/jobs/a/memory.usage_in_bytes", "8192\n");
  root_.write(top + "memory/jobs/a/memory.limit_in_bytes", "9223372036854771712\n");
  start("cgroup", "include = ['jobs/*']");
  expect(expected);
  EXPECT_EQ(engine_->read("cgroup.memory_max").status, HWTAP_UNAVAILABLE);

  engine_.reset();
  root_.remove(top);
  root_.write(top + "cgroup.controllers", "cpu memory\n");
  root_.write(top + "jobs/a/cpu.stat",
              "usage_usec 2000000\nnr_periods 9\nnr_throttled 4\nthrottled_usec 500000\n");
  root_.write(top + "jobs/a/memory.current", "8192\n");
  root_.write(top + "jobs/a/io.pressure", "some avg10=0.00 avg60=0.00 avg300=0.00 total=250000\n");
  start("cgroup", "include = ['/sys/fs/cgroup/jobs/*']");
  expect(expected);
  root_.write(top + "jobs/b/memory.current", "1\n");
  expect({{"cgroup.pressure{resource=io,kind=some}", 0.25}, {"cgroup.memory_current{path=/jobs/b}", 1}});

  root_.write("proc/self/cgroup", "0::/jobs/a\n");
  EXPECT_THAT(run({HWTAP, "get", "cgroup.memory_current", "--root", root_.path()}).out,
              AllOf(HasSubstr("/jobs/a"), Not(HasSubstr("/jobs/b"))));
}

TEST_F(Host, CrayCountersTakeANewBaselineWhenTheControllerRestarts) {
  const auto give = [&](const char* name, const char* text) {
    root_.write(std::string("sys/cray/pm_counters/") + name, text);
  };
  give("freshness", "5\n");
  give("startup", "100\n");
  give("power", "412 W 1571230862955436 us\n");
  give("energy", "27725 J 1571230862955436 us\n");
  give("accel0_power_cap", "0 W\n");
  RunningEngine& engine = start("cray");
  expect({{"cray.power", 412}, {"cray.energy", 27725}});
  EXPECT_EQ(engine.read("cray.accel0_power_cap").status, HWTAP_UNAVAILABLE);
  give("energy", "");
  EXPECT_TRUE(engine.turns("cray.energy", HWTAP_UNAVAILABLE));
  give("startup", "200\n");
  engine.next("cray.energy");
  give("energy", "3 J\n");
  expect({{"cray.energy", 27725}});
  give("energy", "13 J\n");
  expect({{"cray.energy", 27735}});
}

TEST_F(Host, TheSmiCountIsTheLowHalfOfItsRegister) {
  for (long cpu = 0; cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
    root_.write("dev/cpu/" + std::to_string(cpu) + "/msr",
                std::string(0x34, '\0') + std::string("\x2a\1\0\0junk", 8));
  }
  start("smi");
  expect({{"smi.count", 0x12a}});
}

// The samples are further apart than the time for which a missing row is awaited.
TEST_F(Host, ATableThatHasLostANamedRowHasNoTotalHoweverSeldomItIsRead) {
  root_.write("proc/interrupts", "CPU0\nLOC: 10  Timer\nRES: 4  Rescheduling\n");
  RunningEngine engine({"--root", root_.path(), "--sources", "interrupts", "--period", "3500ms"});
  EXPECT_EQ(engine.next("interrupts.total").value, 14);
  root_.write("proc/interrupts", "CPU0\nLOC: 11  Timer\n");
  EXPECT_TRUE(engine.turns("interrupts.total", HWTAP_UNAVAILABLE));
}

}  // namespace
}  // namespace hwtap::test

// A node of 384 CPUs: how often its groups are read, and what they then say.
#include "tests/support/large_node.hpp"

#include <nlohmann/json.hpp>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

// The tree takes a second to write, so the tests that leave it as it is share one.
const LargeNode& still_large_node() {
  static const LargeNode node;
  return node;
}

TEST(Large, EveryDefaultGroupIsReadEachSecondOrMoreOften) {
  RunningEngine engine({"--root", still_large_node().path()});
  std::map<std::string, std::size_t> counts;
  std::map<std::string, std::int64_t> periods_ns;
  for (const Metric metric : engine.reader().list()) {
    const auto about = engine.reader().describe(metric);
    const std::string name = about.name;
    ++counts[name.substr(0, name.find('.'))];
    periods_ns[about.group] = about.period_ns;
  }
  for (const auto& [group, period_ns] : periods_ns) EXPECT_LE(period_ns, 1'000'000'000) << group;

  constexpr std::size_t kCpus = LargeNode::kCpus;
  // The kernel has 17 interrupts of its own and 10 softirqs, and there is a total of each.
  EXPECT_EQ(counts["interrupts"], 18 * kCpus + std::size_t{2} * LargeNode::kQueues);
  EXPECT_EQ(counts["softirqs"], 11 * kCpus);
  EXPECT_EQ(counts["cpufreq"], 6 * kCpus);
  EXPECT_EQ(counts["cpuidle"], 8 * kCpus);
  EXPECT_EQ(counts["thermal_throttle"], 4 * kCpus);
  EXPECT_EQ(counts["schedstat"], 3 * kCpus);
  for (const char* source : {"cpu", "numa", "tcp", "edac", "tuning"}) EXPECT_GT(counts[source], 0U) << source;
}

// The minimums are those of docs/sources.md.
TEST(Large, AShortPeriodStopsAtEachSourcesMinimum) {
  RunningEngine engine({"--root", still_large_node().path(), "--period", "10ms"});
  const std::map<std::string, std::int64_t> minimums_ms{{"interrupts.total{cpu=0}", 250},
                                                        {"softirqs.total{cpu=0}", 40},
                                                        {"tcp.InSegs", 40},
                                                        {"schedstat.run_time{cpu=0}", 100},
                                                        {"numa.numa_hit{node=0}", 100},
                                                        {"cpuidle.time{cpu=0,state=C6}", 200},
                                                        {"cpufreq.scaling_cur_freq{cpu=0}", 500},
                                                        {"cpufreq.scaling_max_freq{cpu=0}", 1000}};
  for (const auto& [pattern, minimum_ms] : minimums_ms)
    EXPECT_EQ(engine.reader().describe(engine.reader().find(pattern)).period_ns, minimum_ms * 1'000'000)
        << pattern;
}

TEST(Large, EachCpuHasItsOwnValuesAndTheyMove) {
  LargeNode node(4);
  RunningEngine engine({"--root", node.path()});
  const auto expect = [&](const std::map<std::string, double>& expected) {
    for (const auto& [pattern, number] : expected) EXPECT_TRUE(engine.shows(pattern, number));
  };
  // CPU 383 serves queues 383 and 767 now, and once served the three before each. Its total has LOC, RES, CAL
  // and MCP too, but not TLB.
  constexpr double kTotal = 2 * 700'000 + 6 * 5 + 100'000'000 + 20'000 + 300'000 + 400;
  expect({{"interrupts.total{cpu=383}", kTotal},
          {"interrupts.count{cpu=0,irq=100,name=mlx5_comp0*}", 700'000},
          {"interrupts.count{cpu=3,irq=100}", 5},
          {"interrupts.count{cpu=255,irq=1123,name=nvme5q128}", 700'000},
          {"interrupts.count{cpu=200,irq=NMI}", 0},
          {"softirqs.count{cpu=377,irq=RCU}", 377},
          {"cpufreq.scaling_cur_freq{cpu=383}", 2783e6},
          {"cpufreq.scaling_governor{cpu=200,governor=performance}", 1},
          {"cpuidle.usage{cpu=300,state=C6}", 4300},
          {"cpuidle.time{cpu=300,state=C1}", 2},
          {"thermal_throttle.core_throttle_count{cpu=383}", 191},
          {"thermal_throttle.package_throttle_time{cpu=100}", 1},
          {"numa.numa_miss{node=5}", 5}});
  EXPECT_THAT(engine.reader().list("interrupts.count{cpu=4,irq=100}"), testing::IsEmpty());

  node.advance();
  expect({{"interrupts.total{cpu=383}", kTotal + 1000 + 2 * 7},
          {"interrupts.count{cpu=0,irq=100}", 700'007},
          {"interrupts.count{cpu=255,irq=1123}", 700'007},
          {"softirqs.count{cpu=383,irq=TIMER}", 100'001'000},
          {"schedstat.timeslices{cpu=383}", 5'000'050},
          {"cpu.time{cpu=383,mode=idle}", 10'000.1}});
}

TEST(Alone, ARunsJsonHasEveryCpuOfALargeNode) {
  const Scratch scratch;
  const Outcome outcome = run({HWTAP, "run", "--root", still_large_node().path(), "--period", "100ms",
                               "--json", scratch / "run.json", "--", "sleep", "1"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const nlohmann::json summary = nlohmann::json::parse(contents(scratch / "run.json"));
  std::set<std::string> cpus;
  for (const nlohmann::json& metric : summary.at("metrics")) {
    if (metric.at("name") != "interrupts.total") continue;
    EXPECT_EQ(metric.at("delta"), 0);
    cpus.insert(metric.at("labels").at("cpu").get<std::string>());
  }
  EXPECT_EQ(std::ssize(cpus), LargeNode::kCpus);
}

}  // namespace
}  // namespace hwtap::test

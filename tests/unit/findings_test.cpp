// Each finding, beside a run just like it that must raise none.
#include <gmock/gmock.h>

#include "consumers/analysis/follower.hpp"
#include "tests/support/script.hpp"

namespace hwtap::test {
namespace {

using shm::Kind;
using testing::HasSubstr;

// "name key=value ...", and a counter's change over the second, or a level. A level may fall halfway.
struct Given {
  std::string metric;
  double amount;
  double later = -1;
};

struct Case {
  const char* kind;
  std::vector<Given> common;
  std::vector<Given> bad;
  std::vector<Given> good;
  const char* says;
};

void add(Script& script, const Given& given) {
  std::istringstream words(given.metric);
  std::string name;
  words >> name;
  shm::Labels labels;
  for (std::string word; words >> word;)
    labels.push_back({word.substr(0, word.find('=')), word.substr(word.find('=') + 1)});
  const bool is_bits = name == "gpu.throttle_reasons";
  const bool is_level =
      name.starts_with("gpu.") || name.find("width") != name.npos || name.starts_with("cpufreq");
  const bool is_traffic = name.ends_with("_packets") || name.ends_with("_data");
  const bool is_bond = given.metric.ends_with("=bond0");
  script
      .add(is_bits    ? Kind::bits
           : is_level ? Kind::gauge
                      : Kind::counter,
           name, labels, "", (is_traffic ? 0 : shm::kDisturbance) | (is_bond ? shm::kRepeated : 0),
           [=](double ms) {
             return !is_level                      ? given.amount * ms / 1000
                    : ms > 500 && given.later >= 0 ? given.later
                                                   : given.amount;
           })
      .bit_names = {"power", "current", "thermal", "external", "other"};
}

struct Followed {
  std::string findings;
  std::string not_checked;
};

// The command ran for a second on CPU 1, and used half of it.
Followed follow(const std::vector<Given>& first, const std::vector<Given>& second, const std::string& kind,
                shm::Cause cause = shm::Cause::ok) {
  analysis::Follower follower({});
  follower.source({"cpu", shm::SourceState::sampled});
  Script script(follower);
  for (const auto* list : {&first, &second}) {
    for (const Given& given : *list) add(script, given);
  }
  script.declare();
  script.sample(0);
  follower.start({.time_ns = Script::ns(0), .cgroups = {"/jobs/ours"}});
  for (int ms = 10; ms <= 1000; ms += 10) script.sample(ms, cause);
  follower.end({.time_ns = Script::ns(1000), .cpu_ns = 500'000'000, .cpus = {1}});
  const analysis::Summary& summary = follower.finish();
  Followed outcome;
  for (const analysis::Finding& one : summary.findings) outcome.findings += one.kind + ": " + one.text;
  for (const analysis::Finding& one : summary.not_checked)
    outcome.not_checked += one.kind == kind ? one.text : "";
  return outcome;
}

const Given kBusy{"gpu.busy gpu=0", 99};
const Given kIdle{"gpu.busy gpu=0", 0};
const Given kIb{"infiniband.port_xmit_data device=mlx5_0 port=1", 4e9};

const std::vector<Case> kCases{
    {"gpu_throttling",
     {{"gpu.throttle_reasons gpu=0", 0, 4}},
     {kBusy},
     {kIdle},
     "GPU 0 was throttled by heat (a thermal limit) for 49.5 %"},
    {"gpu_throttling",
     {kBusy, {"gpu.throttle_reasons gpu=0", 1}, {"gpu.power_limit_default gpu=0", 700}},
     {{"gpu.power_limit gpu=0", 400}},
     {{"gpu.power_limit gpu=0", 700}},
     "power cap of 400 W, below its default of 700 W"},
    {"pcie_link",
     {{"nvidia.pcie_link_width gpu=0", 4}, {"nvidia.pcie_link_width_max gpu=0", 16}},
     {kBusy},
     {kIdle},
     "4 of its 16 lanes"},
    {"pcie_link",
     {kBusy, {"amdgpu.pcie_link_width gpu=0", 8}},
     {{"amdgpu.pcie_link_width_max gpu=0", 16}},
     {{"amdgpu.pcie_link_width_max gpu=0", 8}},
     "8 of its 16"},
    {"pcie_link",
     {{"nvidia.pcie_link_width gpu=0", 16, 2}, {"nvidia.pcie_link_width_max gpu=0", 16}},
     {kBusy},
     {{"gpu.busy gpu=0", 99, 0}},
     "2 of its 16 lanes, for 49.5 %"},
    {"cpu_throttling",
     {{"thermal_throttle.package_throttle_count cpu=1", 0}},
     {{"thermal_throttle.core_throttle_count cpu=1", 7}},
     {{"thermal_throttle.core_throttle_count cpu=0", 7}},
     "core of CPU 1 7 times"},
    {"cpu_throttling",
     {{"thermal_throttle.core_throttle_count cpu=1", 0}},
     {{"cpufreq.scaling_max_freq cpu=1", 3e9, 2e9}},
     {{"cpufreq.scaling_max_freq cpu=1", 2e9}},
     "from 3.00 GHz to 2.00 GHz"},
    {"smi", {}, {{"smi.count", 3}}, {{"smi.count", 0}}, "3 system-management"},
    {"steal",
     {{"cpu.time cpu=1 mode=user", 0.5}},
     {{"cpu.time cpu=1 mode=steal", 0.5}},
     {{"cpu.time cpu=1 mode=steal", 0.01}, {"cpu.time cpu=0 mode=steal", 0.5}},
     "500 ms of steal time from CPU 1, 50.0 %"},
    {"io_wait",
     {},
     {{"cpu.time cpu=1 mode=iowait", 0.4}},
     {{"cpu.time cpu=1 mode=iowait", 0.02}},
     "400 ms (40.0 %"},
    {"other_processes",
     {{"cpu.time cpu=1 mode=idle", 0}},
     {{"cpu.time cpu=1 mode=user", 1}},
     {{"cpu.time cpu=1 mode=user", 0.52}, {"cpu.time cpu=0 mode=user", 1}},
     "used 500 ms"},
    {"swapping",
     {{"vmstat.pswpin", 2}},
     {{"vmstat.pswpout", 900}},
     {{"vmstat.pswpout", 0}},
     "2 pages came in, and 900 went out"},
    {"pressure",
     {},
     {{"pressure.total resource=memory kind=some", 0.2}},
     {{"pressure.total resource=cpu kind=some", 0.1}},
     "on memory for 200 ms"},
    {"cgroup",
     {{"cgroup.nr_throttled path=/jobs/our", 9}},
     {{"cgroup.nr_throttled path=/jobs", 4}},
     {{"cgroup.nr_throttled path=/jobs", 0}},
     "/jobs was throttled by its CPU quota in 4 periods"},
    {"cgroup",
     {{"cgroup.nr_throttled path=/", 0}},
     {{"cgroup.oom_kill path=/jobs/ours", 1}},
     {{"cgroup.oom_kill path=/jobs/ours", 0}},
     "out of memory"},
    // The group above counts another job's kill too.
    {"cgroup",
     {{"cgroup.nr_throttled path=/", 0}, {"cgroup.oom_kill path=/jobs", 1}},
     {{"cgroup.oom_kill path=/jobs/ours", 1}},
     {{"cgroup.oom_kill path=/jobs/ours", 0}},
     "/jobs/ours ran out of memory"},
    {"memory_errors", {}, {{"edac.ce_count mc=0", 12}}, {{"edac.ce_count mc=0", 0}}, "12 errors"},
    {"dropped_packets",
     {},
     {{"net.rx_dropped device=eth0", 250}},
     {{"net.rx_dropped device=eth0", 1}},
     "eth0 dropped packets: net.rx_dropped rose by 250"},
    {"congestion",
     {kIb},
     {{"infiniband.port_xmit_wait device=mlx5_0 port=1", 5e8}},
     {{"infiniband.port_xmit_wait device=mlx5_0 port=1", 5e4}},
     "mlx5_0 port 1 met InfiniBand congestion"},
    {"retransmits",
     {{"tcp.OutSegs", 1e5}},
     {{"tcp.RetransSegs", 2000}},
     {{"tcp.RetransSegs", 10}},
     "retransmitted 2000 segments"},
    {"retransmits",
     {{"tcp.RetransSegs", 0}},
     {{"infiniband.packet_seq_err device=mlx5_0", 5}},
     {{"infiniband.packet_seq_err device=mlx5_0", 0}},
     "packet_seq_err rose by 5"},
    {"link_errors",
     {{"net.rx_errors device=eth0", 0}},
     {{"infiniband.symbol_error device=mlx5_0", 2}},
     {{"infiniband.req_cqe_flush_error device=mlx5_0", 2}},
     "symbol_error rose by 2"},
};

TEST(Findings, EachIsRaisedWithItsFiguresAndNotByARunLikeIt) {
  for (const Case& one : kCases) {
    SCOPED_TRACE(one.says);
    EXPECT_THAT(follow(one.common, one.bad, one.kind).findings,
                testing::AllOf(testing::StartsWith(one.kind), HasSubstr(one.says)));
    const Followed good = follow(one.common, one.good, one.kind);
    EXPECT_EQ(good.findings, "");
    EXPECT_EQ(good.not_checked, "");
  }
}

TEST(Findings, OneDropThatIsSeenInManyPlacesIsOneFindingWithItsOwnCount) {
  const std::vector<Given> port{{"net.rx_dropped device=eth0", 250},
                                {"ethtool.rx_drops device=eth0", 250},
                                {"ethtool.rx3_drops device=eth0", 250}};
  EXPECT_EQ(
      follow(port, {{"net.rx_dropped device=bond0", 250}}, "").findings,
      "dropped_packets: eth0 dropped packets: net.rx_dropped rose by 250, ethtool.rx3_drops rose by 250, "
      "ethtool.rx_drops rose by 250.");
  const auto with_second_port = [&](double on_bond) {
    return follow(port, {{"net.rx_dropped device=eth1", 100}, {"net.rx_dropped device=bond0", on_bond}}, "")
        .findings;
  };
  EXPECT_THAT(with_second_port(352), testing::Not(HasSubstr("bond0")));
  EXPECT_THAT(with_second_port(900), HasSubstr("bond0 dropped"));
  EXPECT_THAT(with_second_port(40), HasSubstr("bond0 dropped"));
}

// A recording has the flags that its engine gave, right or wrong.
TEST(Findings, AFlaggedNameThatIsNotKnownAsTroubleRaisesNothing) {
  EXPECT_EQ(
      follow({{"ethtool.rx_err_lane_0_phy device=eth0", 500}, {"ethtool.rx_interrupts device=eth0", 500}},
             {{"infiniband.bytes_transferred device=hca0", 500}}, "")
          .findings,
      "");
}

TEST(Findings, ADeviceThatVanishesAsTheRunBeginsIsNoAllClear) {
  for (const Case& one : kCases)
    EXPECT_NE(follow(one.common, one.good, one.kind, shm::Cause::gone).not_checked, "") << one.kind;
  EXPECT_THAT(
      follow({{"net.rx_dropped device=eth0", 0}}, {}, "dropped_packets", shm::Cause::gone).not_checked,
      HasSubstr("eth0"));
}

TEST(Findings, ACheckWithNoSourceOrASaturatedCounterIsNoAllClear) {
  for (const Case& one : kCases) {
    EXPECT_NE(follow({}, {}, one.kind).not_checked, "") << one.kind;
    EXPECT_THAT(follow(one.common, one.good, one.kind, shm::Cause::saturated).not_checked,
                HasSubstr("saturated"))
        << one.kind;
    EXPECT_THAT(follow(one.common, one.good, one.kind, shm::Cause::failed).not_checked, HasSubstr("no value"))
        << one.kind;
  }
  EXPECT_THAT(follow({kBusy, {"gpu.throttle_reasons gpu=0", 1}}, {}, "gpu_throttling").not_checked,
              HasSubstr("whether that is its default"));
}

}  // namespace
}  // namespace hwtap::test

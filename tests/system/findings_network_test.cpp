// Findings about the network: drops, congestion, retransmissions and link errors.
#include <gmock/gmock.h>

#include <cstdint>
#include <map>
#include <string>

#include "tests/support/planted_run.hpp"

namespace hwtap::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

// Each of these is called with 0 to make its counters, and with 1 to raise them.
void trouble_network(WrittenNode& node, std::uint64_t times) {
  node.add_to_interface("eth0", "rx_dropped", 250 * times);
  node.add_to_interface("eth1", "tx_dropped", 3 * times);
  node.add_to_interface("eth1", "rx_errors", times);
  node.add_to_ethtool("rx_crc_errors_phy", 6 * times);
  node.add_to_tcp("OutSegs", 100'000 * times);
  node.add_to_tcp("RetransSegs", 2000 * times);
  node.add_to_port("mlx5_0", "counters/port_xmit_data", 1'000'000'000 * times);
  node.add_to_port("mlx5_0", "counters/port_xmit_wait", 11'000'000 * times);
  node.add_to_port("mlx5_0", "counters/port_xmit_discards", times);
  node.add_to_port("mlx5_0", "counters/symbol_error", 2 * times);
  node.add_to_port("mlx5_1", "counters/port_xmit_packets", 30'000 * times);
  node.add_to_port("mlx5_1", "hw_counters/np_cnp_sent", 40 * times);
  node.add_to_port("mlx5_1", "hw_counters/packet_seq_err", 5 * times);
  node.add_to_port("mlx5_1", "hw_counters/req_transport_retries_exceeded", times);
}

void busy_healthy_network(WrittenNode& node, std::uint64_t times) {
  // Each is just under a threshold.
  node.add_to_interface("eth0", "rx_dropped", 2 * times);
  node.add_to_tcp("OutSegs", 100'000 * times);
  node.add_to_tcp("RetransSegs", 99 * times);
  node.add_to_port("mlx5_0", "counters/port_xmit_data", 1'000'000'000 * times);
  node.add_to_port("mlx5_0", "counters/port_xmit_wait", 9'000'000 * times);
  node.add_to_port("mlx5_1", "counters/port_xmit_packets", 30'000 * times);
  node.add_to_port("mlx5_1", "hw_counters/np_cnp_sent", 29 * times);
  node.add_to_port("mlx5_2", "counters/port_xmit_wait", 999 * times);
  node.add_to_port("mlx5_2", "hw_counters/np_cnp_sent", 9 * times);
  // These rise on a sound link, though their names have "err", "drop" or "rr" in them.
  for (const char* name : {"rx_err_lane_0_phy", "rx_xdp_drop", "rx_interrupts"})
    node.add_to_ethtool(name, 500 * times);
  for (const char* file :
       {"counters/VL15_dropped", "hw_counters/req_cqe_flush_error", "hw_counters/bytes_transferred"})
    node.add_to_port("mlx5_0", file, 500 * times);
}

TEST(NetworkFindings, EachTroubleIsNamedWithItsDeviceAndCounter) {
  const RunReport report = PlantedRun::observe({.node = [](PlantedRun& run) { trouble_network(run, 0); },
                                                .during = [](PlantedRun& run) { trouble_network(run, 1); },
                                                .longest_seconds = 2.4});
  EXPECT_THAT(
      report.findings,
      ElementsAre(
          "dropped_packets [eth0] eth0 dropped packets: net.rx_dropped rose by 250.",
          "dropped_packets [eth1] eth1 dropped packets: net.tx_dropped rose by 3.",
          "dropped_packets [mlx5_0 port 1] mlx5_0 port 1 dropped packets: infiniband.port_xmit_discards rose "
          "by 1.",
          "congestion [mlx5_0 port 1] mlx5_0 port 1 met InfiniBand congestion: infiniband.port_xmit_wait "
          "rose by 11000000.",
          "congestion [mlx5_1 port 1] mlx5_1 port 1 met InfiniBand congestion: infiniband.np_cnp_sent rose "
          "by 40.",
          "retransmits [] TCP retransmitted 2000 segments, beside 100000 sent once.",
          "retransmits [mlx5_1 port 1] mlx5_1 port 1 had to retransmit: infiniband.packet_seq_err rose by 5.",
          "retransmits [mlx5_1 port 1] mlx5_1 port 1 ran out of retries, so a queue pair failed: "
          "infiniband.req_transport_retries_exceeded rose by 1.",
          "link_errors [eth1] eth1 had link errors: net.rx_errors rose by 1.",
          "link_errors [lo] lo had link errors: ethtool.rx_crc_errors_phy rose by 6.",
          "link_errors [mlx5_0 port 1] mlx5_0 port 1 had link errors: infiniband.symbol_error rose by 2."));
  EXPECT_THAT(report.not_checked, IsEmpty());
}

TEST(NetworkFindings, NothingIsRaisedBeforeTheRunNorByABusyHealthyNetwork) {
  const auto node = [](PlantedRun& run) {
    trouble_network(run, 0);
    busy_healthy_network(run, 0);
  };
  const RunReport report =
      PlantedRun::observe({.node = node,
                           .before = [](PlantedRun& run) { trouble_network(run, 1); },
                           .during = [](PlantedRun& run) { busy_healthy_network(run, 1); }});
  EXPECT_THAT(report.findings, IsEmpty());
  EXPECT_THAT(report.not_checked, IsEmpty());
}

TEST(NetworkFindings, ADropThatIsCountedInManyPlacesIsOneFindingWithItsFourLargestCounts) {
  const auto drop = [](WrittenNode& node, std::uint64_t times) {
    node.add_to_interface("lo", "rx_dropped", 250 * times);
    node.add_to_ethtool("rx_drops", 250 * times);
    node.add_to_ethtool("rx3_drops", 250 * times);
    node.add_to_ethtool("rx_out_of_buffer", 400 * times);
    node.add_to_ethtool("rx0_drops", 30 * times);
  };
  const RunReport report = PlantedRun::observe({.node = [&](PlantedRun& run) { drop(run, 0); },
                                                .during = [&](PlantedRun& run) { drop(run, 1); },
                                                .sources = "net,ethtool"});
  EXPECT_THAT(
      report.findings,
      ElementsAre(
          "dropped_packets [lo] lo dropped packets: ethtool.rx_out_of_buffer rose by 400, "
          "net.rx_dropped rose by 250, ethtool.rx3_drops rose by 250, ethtool.rx_drops rose by 250."));
}

TEST(NetworkFindings, ABondIsNamedOnlyForACountThatIsNotItsPorts) {
  // The first bond repeats one port. The second repeats both, a moment later.
  const auto drop = [](WrittenNode& node, std::uint64_t times) {
    const std::map<std::string, std::uint64_t> drops{{"eth0", 250},  {"eth1", 100},  {"bond0", 250},
                                                     {"bond1", 352}, {"bond2", 900}, {"bond3", 40}};
    for (const auto& [interface, count] : drops)
      node.add_to_interface(interface, "rx_dropped", count * times);
  };
  const RunReport report = PlantedRun::observe({.node = [&](PlantedRun& run) { drop(run, 0); },
                                                .during = [&](PlantedRun& run) { drop(run, 1); },
                                                .sources = "net",
                                                .longest_seconds = 30});
  EXPECT_THAT(
      report.findings,
      UnorderedElementsAre("dropped_packets [eth0] eth0 dropped packets: net.rx_dropped rose by 250.",
                           "dropped_packets [eth1] eth1 dropped packets: net.rx_dropped rose by 100.",
                           "dropped_packets [bond2] bond2 dropped packets: net.rx_dropped rose by 900.",
                           "dropped_packets [bond3] bond3 dropped packets: net.rx_dropped rose by 40."));
}

}  // namespace
}  // namespace hwtap::test

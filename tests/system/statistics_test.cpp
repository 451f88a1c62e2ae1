// Drivers' statistics, from the kernel's interface to a run's findings. The names are spelled as in
// Linux 6.12.
#include <nlohmann/json.hpp>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

// What a run on a shared engine makes of whatever `meanwhile` does.
class WatchedRun {
 public:
  WatchedRun(RunningEngine& engine, const std::function<void()>& meanwhile) {
    const Scratch scratch;
    Process process({HWTAP, "run", "--segment", engine.segment(), "--json", scratch / "run.json", "--", "sh",
                     "-c", "echo started; until [ -e $0 ]; do sleep 0.01; done", scratch / "done"});
    EXPECT_EQ(process.line(), "started");
    meanwhile();
    scratch.write("done", "");
    EXPECT_EQ(process.wait().status, 0);
    summary_ = nlohmann::json::parse(contents(scratch / "run.json"));
  }

  std::string findings() const { return lines_of("findings"); }
  std::string not_checked() const { return lines_of("not_checked"); }

 private:
  std::string lines_of(const char* list) const {
    std::string lines;
    for (const auto& one : summary_.at(list)) {
      // The command is on the real machine, beside other tests.
      if (one.at("kind") == "other_processes" || one.at("kind") == "io_wait") continue;
      // A run that happens to be short gets a further sentence.
      const std::string text = one.at("text");
      lines +=
          one.at("kind").get<std::string>() + ": " + text.substr(0, text.find(" The samples span")) + '\n';
    }
    return lines;
  }

  nlohmann::json summary_;
};

class DriverStatistics : public testing::Test {
 protected:
  // Gives the value to these names, and to one before them that is called `first`.
  void set(const Words& names, const std::string& value) {
    std::string text = value + " first\n";
    for (const std::string& name : names) text.append(value).append(" ").append(name).append("\n");
    scratch_.write("statistics", text);
  }

  RunningEngine& start() {
    return engine_.emplace(Words{"--sources", "ethtool"}, "[source.ethtool]\nperiod = '5ms'", [&] {
      preload(FAKE_ETHTOOL);
      setenv("FAKE_STATISTICS", (scratch_ / "statistics").c_str(), 1);  // NOLINT(concurrency-mt-unsafe)
    });
  }

  std::string findings_when_these_rise(const Words& names) {
    set(names, "1000");
    RunningEngine& engine = start();
    return WatchedRun(engine,
                      [&] {
                        set(names, "1500");
                        EXPECT_TRUE(engine.shows("ethtool.first", 1500));
                      })
        .findings();
  }

  // "counter bytes", and a "!" for a disturbance. In the order of the names.
  Words classes_of(const Words& names) {
    set(names, "1");
    Reader& reader = start().reader();
    Words classes;
    for (const Metric metric : reader.list("ethtool.*")) {
      const Description about = reader.describe(metric);
      classes.push_back(std::string(about.kind == HWTAP_COUNTER ? "counter " : "gauge ") + about.unit +
                        ((about.flags & HWTAP_DISTURBANCE) != 0 ? "!" : ""));
    }
    classes.erase(classes.begin());
    return classes;
  }

  Scratch scratch_;
  std::optional<RunningEngine> engine_;
};

TEST_F(DriverStatistics, AreClassedByTheirWholeNames) {
  const std::map<std::string, Words> expected{
      {"counter ",
       {"rx_prio3_pause", "tx_global_pause_duration", "rx_prio7_pause_transition", "rx_prio0_marked",
        "rx_ecn_mark", "rx12_ecn_mark", "rx_pause_duration_prio_5", "rx_err_lane_3_phy",
        "rx_corrected_bits_phy", "rx_64_bytes", "rx_65_to_127_bytes_phy", "port.rx_priority_2_xon_2_xoff",
        "tx-11.packets", "tx_deferred_ok", "queue_3_tx_cnt", "[2]: rx_ucast_packets", "  ucast pkts tx",
        "  ucast pkts tx", "1_0: xmit_pkts"}},
      {"counter bytes",
       {"rx_prio3_bytes", "rx63_bytes", "rx_7_bytes", "tx_bytes.nic", "rx_bytes[4]", "cpu10_vf_rx_bytes",
        "rx_long_byte_count", "rx_octets"}},
      {"counter !",
       {"rx_missed", "rx_prio4_buf_discard", "rx_out_of_buffer", "Queue[1] InErrors",
        "[13]: rx_l4_csum_errors", "  pkts rx OOB", "  pkts rx OOB"}},
      {"gauge percent", {"outbound_pci_stalled_rd"}},
      {"gauge ",
       {"bytes_transferred", "rx_dropped_limit", "my_rx_errors", "tx_posted_desc[0]", "Tx Queue#", "{", ""}}};
  Words names;
  for (const auto& [kind, some] : expected) names = names + some;
  const Words classes = classes_of(names);
  ASSERT_EQ(classes.size(), names.size());
  auto next = classes.begin();
  for (const auto& [kind, some] : expected) {
    for (const std::string& name : some) EXPECT_EQ(*next++, kind) << name;
  }
}

TEST_F(DriverStatistics, AHealthyCardRaisesNothing) {
  EXPECT_EQ(
      findings_when_these_rise({"rx_err_lane_0_phy", "rx_corrected_bits_phy", "fec_corrected_errors",
                                "rx_interrupts", "tx_deferred_ok", "bytes_transferred", "rx_prio3_pause",
                                "rx_steer_missed_packets", "rx_xdp_drop", "new_kind_of_error"}),
      "");
}

TEST_F(DriverStatistics, DropsAndErrorsAreNamedUnderTheirOwnKinds) {
  EXPECT_EQ(
      findings_when_these_rise({"rx_missed", "rx_missed_errors", "rx_crc_errors_phy", "rx_err_lane_0_phy"}),
      "dropped_packets: lo dropped packets: ethtool.rx_missed rose by 500, ethtool.rx_missed_errors rose by "
      "500.\n"
      "link_errors: lo had link errors: ethtool.rx_crc_errors_phy rose by 500.\n");
}

TEST_F(DriverStatistics, AllOnesAndNegativeNumbersAreNoValuesAndAddNothing) {
  set({"rx_missed"}, "7");
  RunningEngine& engine = start();
  for (const char* junk : {"4294967295", "18446744073709551615", "18446744073709551506"}) {
    set({"rx_missed"}, junk);
    EXPECT_TRUE(engine.turns("ethtool.first", HWTAP_UNAVAILABLE)) << junk;
    EXPECT_TRUE(engine.turns("ethtool.rx_missed", HWTAP_UNAVAILABLE)) << junk;
    set({"rx_missed"}, "7");
    EXPECT_TRUE(engine.shows("ethtool.rx_missed", 7)) << junk;
  }
}

// It is far within the engine's bound for events in general.
TEST_F(DriverStatistics, ALeapOfMoreDropsThanAnyLinkHasPacketsAddsNothing) {
  set({"rx_missed"}, "7");
  RunningEngine& engine = start();
  set({"rx_missed"}, "500000000007");
  ASSERT_TRUE(engine.shows("ethtool.first", 500000000007));
  set({"rx_missed"}, "9");
  EXPECT_TRUE(engine.shows("ethtool.rx_missed", 9));
}

TEST(RdmaFindings, AQueuePairThatRanOutOfRetriesIsNamedAndOneThatClosedIsNot) {
  const Scratch root;
  const auto set = [&](const std::string& name, const char* value) {
    root.write("sys/class/infiniband/mlx5_0/ports/1/hw_counters/" + name, value);
  };
  const Words names{"req_transport_retries_exceeded", "req_cqe_error", "req_cqe_flush_error", "deferred_err"};
  for (const std::string& name : names) set(name, "0\n");
  RunningEngine engine({"--root", root.path()}, "[source.infiniband]\nperiod = '5ms'");
  const WatchedRun run(engine, [&] {
    for (const std::string& name : names) {
      set(name, "1\n");
      EXPECT_TRUE(engine.shows("infiniband." + name, 1));
    }
  });
  EXPECT_EQ(run.findings(),
            "retransmits: mlx5_0 port 1 ran out of retries, so a queue pair failed: "
            "infiniband.req_transport_retries_exceeded rose by 1.\n");
}

TEST(GoneDevices, AreMissedOnlyByTheRunInWhichTheyWent) {
  const Scratch root;
  const auto set_interfaces = [&](const Words& names) {
    std::string table = "heading\nheading\n";
    for (const std::string& name : names) table += name + ": 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n";
    root.write("proc/net/dev", table);
  };
  set_interfaces({"eth0", "leaving"});
  for (const std::string adapter : {"hca0", "leaving"})
    root.write("sys/class/infiniband/" + adapter + "/ports/1/counters/port_xmit_wait", "0\n");
  RunningEngine engine({"--root", root.path(), "--period", "5ms"}, "[source.infiniband]\nperiod = '5ms'");
  const WatchedRun first(engine, [&] {
    set_interfaces({"eth0"});
    root.remove("sys/class/infiniband/leaving");
    EXPECT_TRUE(engine.turns("net.rx_dropped{device=leaving}", HWTAP_UNAVAILABLE));
    EXPECT_TRUE(engine.turns("infiniband.port_xmit_wait{device=leaving}", HWTAP_UNAVAILABLE));
  });
  EXPECT_THAT(first.not_checked(), AllOf(HasSubstr("net.rx_errors{device=leaving}"),
                                         HasSubstr("infiniband.port_xmit_wait{device=leaving")));
  // Until the groups have ended, and their last samples are older than a live one could be.
  const auto is_long_gone = [&](const char* pattern) {
    return engine.next("net.rx_bytes{device=eth0}").time_ns - engine.read(pattern).time_ns > 300'000'000;
  };
  ASSERT_TRUE(eventually([&] { return is_long_gone("infiniband.port_xmit_wait{device=leaving}"); }));
  EXPECT_THAT(WatchedRun(engine, [&] { engine.next("net.rx_bytes{device=eth0}"); }).not_checked(),
              Not(HasSubstr("leaving")));
}

}  // namespace
}  // namespace hwtap::test

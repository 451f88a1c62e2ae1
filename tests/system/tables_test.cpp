// The sources that read /proc, on a tree that the test rewrites.
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

std::string net_row(const std::string& name, std::uint64_t bytes, std::uint64_t packets = 1000) {
  return name + ':' + std::to_string(bytes) + ' ' + std::to_string(packets) +
         " 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n";
}

class Tables : public testing::Test {
 protected:
  RunningEngine& start(const std::string& config = "") {
    return engine_.emplace(Words{"--root", root_.path(), "--period", "2ms"}, config);
  }

  void write_net(const std::string& rows) {
    root_.write("proc/net/dev", "Inter-|   Receive |  Transmit\n face |bytes    packets|bytes\n" + rows);
  }

  Scratch root_;
  std::optional<RunningEngine> engine_;
};

TEST_F(Tables, NetNamesEachColumnAndSplitsAtTheLastColon) {
  write_net(net_row("ibr10:30", 1, 2) + net_row("  veth1", 5));
  RunningEngine& engine = start("[source.net]\nexclude = ['veth*']");
  int column = 0;
  for (const std::string name :
       {"rx_bytes", "rx_packets", "rx_errors", "rx_dropped", "rx_fifo_errors", "rx_frame_errors",
        "rx_compressed", "multicast", "tx_bytes", "tx_packets", "tx_errors", "tx_dropped", "tx_fifo_errors",
        "collisions", "tx_carrier_errors", "tx_compressed"}) {
    EXPECT_TRUE(engine.shows("net." + name + "{device=ibr10:30}", ++column));
  }
  EXPECT_TRUE(engine.reader().list("*{device=veth1}").empty());
}

TEST_F(Tables, NetTellsAWrapFromAnInterfaceMadeAgain) {
  write_net(net_row("a", 4294967000) + net_row("b", 4294967000));
  RunningEngine& engine = start();
  write_net(net_row("a", 4, 1001) + net_row("b", 4, 1));
  EXPECT_TRUE(engine.shows("net.rx_bytes{device=a}", 4294967300));
  EXPECT_TRUE(engine.shows("net.rx_bytes{device=b}", 4294967000));
  write_net(net_row("b", 14, 2));
  EXPECT_TRUE(engine.shows("net.rx_bytes{device=b}", 4294967010));
  EXPECT_TRUE(engine.turns("net.rx_bytes{device=a}", HWTAP_UNAVAILABLE));
}

TEST_F(Tables, ARowWithAColumnMissingGivesNoValue) {
  write_net(net_row("a", 1) + net_row("b", 2));
  RunningEngine& engine = start();
  write_net("a: 1 2 3\n" + net_row("b", 20));
  EXPECT_TRUE(engine.turns("net.rx_bytes{device=a}", HWTAP_UNAVAILABLE));
  EXPECT_TRUE(engine.shows("net.rx_bytes{device=b}", 20));
}

TEST_F(Tables, DiskTimesWrapAtThirtyTwoBits) {
  root_.write("proc/diskstats", "   8 0 sda 1 2 3 4294967290 5 6 7 8 9 10 11\n");
  RunningEngine& engine = start();
  root_.write("proc/diskstats", "   8 0 sda 2 2 4 4 5 6 7 8 0 10 11\n");
  EXPECT_TRUE(engine.shows("disk.read_time{device=sda}", 4294967.3));
  EXPECT_TRUE(engine.shows("disk.read_bytes{device=sda}", 2048));
  EXPECT_TRUE(engine.shows("disk.in_flight{device=sda}", 0));
  EXPECT_TRUE(engine.reader().list("disk.flushes").empty());
}

TEST_F(Tables, ANewDiskUnderAnOldNameAddsNothing) {
  root_.write("proc/diskstats", "8 0 sda 10 0 0 0 0 0 0 0 1 0 0\n");
  RunningEngine& engine = start();
  root_.write("proc/diskstats", "8 16 sda 5000 0 0 0 0 0 0 0 2 0 0\n");
  EXPECT_TRUE(engine.shows("disk.in_flight", 2));
  EXPECT_EQ(engine.next("disk.reads").value, 10);
}

TEST_F(Tables, CpusAreKnownByNumberAndTheirTimeNeverFalls) {
  root_.write("proc/stat",
              "cpu  9 9 9 9 9 9 9 9\ncpu1 1 0 0 500 300 0 0 0\ncpu10 200 0 0 0 0 0 0 0\nctxt 1\n");
  RunningEngine& engine = start();
  root_.write("proc/stat", "cpu  9 9 9 9 9 9 9 9\ncpu0 7 0 0 0 0 0 0 0\ncpu1 1 0 0 501 3 0 0 0\nctxt 2\n");
  EXPECT_TRUE(engine.shows("cpu.time{cpu=1,mode=idle}", 5.01));
  EXPECT_TRUE(engine.shows("cpu.time{cpu=1,mode=iowait}", 3));
  EXPECT_TRUE(engine.shows("cpu.time{cpu=0,mode=user}", 0.07));
  EXPECT_TRUE(engine.turns("cpu.time{cpu=10,mode=user}", HWTAP_UNAVAILABLE));
}

TEST_F(Tables, AGarbledFileIsUnavailableAndThenRecovers) {
  const std::string good = "MemTotal: 8 kB\nMemFree: 4 kB\nHugePages_Total: 3\n";
  root_.write("proc/meminfo", good);
  root_.write("proc/vmstat", "pgfault 5\nnr_dirty 9\n");
  RunningEngine& engine = start();
  for (const char* bad :
       {"", "what is this\n", "\x01\x02", "MemTotal: 8 kB\nMemFree: x kB\n", "MemTotal: 8 kB\nMemFree: 4"}) {
    root_.write("proc/meminfo", bad);
    EXPECT_TRUE(engine.turns("memory.MemFree", HWTAP_UNAVAILABLE)) << bad;
    EXPECT_EQ(engine.next("vmstat.pgfault").value, 5);
    root_.write("proc/meminfo", good);
    EXPECT_TRUE(engine.shows("memory.MemFree", 4096));
  }
  EXPECT_EQ(engine.reader().list("memory.*").size(), 3U);
  EXPECT_TRUE(engine.shows("memory.HugePages_Total", 3));
  root_.write("proc/vmstat", "pgfault 5\nnr_dirty 2\n");
  EXPECT_TRUE(engine.shows("vmstat.nr_dirty", 2));
}

TEST_F(Tables, AFileThatComesLateIsFound) {
  RunningEngine& engine = start();
  root_.write("proc/pressure/io", "some avg10=1.25 avg60=x avg300=0.00 total=1500000\n");
  EXPECT_TRUE(engine.shows("pressure.total{resource=io,kind=some}", 1.5));
  EXPECT_TRUE(engine.shows("pressure.avg10", 1.25));
  EXPECT_TRUE(engine.turns("pressure.avg60", HWTAP_UNAVAILABLE));
}

TEST_F(Tables, VanishedDevicesThatFillTheSegmentMakeWayForNewOnes) {
  write_net(net_row("lo", 5));
  RunningEngine& engine = start("capacity = '256KiB'\nhistory = '10ms'\nsources = ['net']");
  const Metric lasting = engine.reader().find("net.rx_bytes{device=lo}");
  for (int i = 1; i <= 150; ++i) {
    const std::string name = "veth" + std::to_string(i);
    write_net(net_row("lo", 5) + net_row(name, i));
    ASSERT_TRUE(engine.shows("net.rx_bytes{device=" + name + "}", i));
  }
  EXPECT_TRUE(eventually([&] { return engine.reader().read(lasting).value == 5; }));
  EXPECT_GT(HWTAP_RUN(engine.reader().read(lasting).sequence), 0U);
}

}  // namespace
}  // namespace hwtap::test

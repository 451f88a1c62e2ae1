// The real kernel's interfaces, in a network namespace of the test's own.
#include <net/if.h>
#include <netinet/in.h>
#include <netpacket/packet.h>
#include <sched.h>
#include <sys/mount.h>

#include <cmath>
#include <csignal>
#include <fstream>
#include <sstream>

#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

void ip(const Words& words) {
  const Outcome outcome = run(Words{"env", "PATH=/usr/sbin:/sbin:/usr/bin:/bin", "ip"} + words);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
}

constexpr int kReceivedBytes = 0;
constexpr int kSentPackets = 9;

double in_the_kernels_file(const std::string& device, int column) {
  const std::string table = contents("/proc/thread-self/net/dev");
  std::istringstream row(table.substr(table.find(' ' + device + ':') + device.size() + 2));
  double number = 0;
  for (int i = 0; i <= column; ++i) row >> number;
  return number;
}

class Network : public testing::Test {
 protected:
  void SetUp() override {
    if (!enter_namespaces(CLONE_NEWNET)) GTEST_SKIP() << "this user may not make a network namespace";
    ip({"link", "set", "lo", "up"});
    engine_.emplace(Words{"--period", "5ms", "--sources", "net"});
  }

  std::optional<RunningEngine> engine_;
};

TEST_F(Network, BytesSentOverLoopbackShowAsTheKernelsFileSays) {
  const Descriptor udp(socket(AF_INET, SOCK_DGRAM, 0));
  const sockaddr_in address{
      .sin_family = AF_INET, .sin_port = htons(9000), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const auto* to = reinterpret_cast<const sockaddr*>(&address);
  ASSERT_EQ(bind(udp.get(), to, sizeof address), 0);
  const double before = engine_->next("net.rx_bytes{device=lo}").value;
  std::array<char, 1000> payload{};
  for (int i = 0; i < 500; ++i) {
    ASSERT_EQ(sendto(udp.get(), payload.data(), payload.size(), 0, to, sizeof address), 1000);
    ASSERT_EQ(recv(udp.get(), payload.data(), payload.size(), 0), 1000);
  }
  // Each datagram has 28 bytes of IP and UDP headers.
  EXPECT_TRUE(engine_->shows("net.rx_bytes{device=lo}", before + 500 * 1028));
  EXPECT_TRUE(engine_->shows("net.rx_bytes{device=lo}", in_the_kernels_file("lo", kReceivedBytes)));
}

TEST_F(Network, AFileFollowsItsPathWhenAnInterfaceIsRenamed) {
  const Scratch sysfs;
  if (!enter_namespaces(CLONE_NEWNS) || mount("none", sysfs.path().c_str(), "sysfs", 0, nullptr) != 0) {
    GTEST_SKIP() << "this user may not mount";
  }
  ip({"link", "add", "a0", "mtu", "1111", "type", "veth"});
  RunningEngine engine({"--period", "5ms", "--sources", "file"},
                       file_section("mtu", sysfs / "class/net/a0/mtu"));
  EXPECT_TRUE(engine.shows("file.mtu", 1111));
  ip({"link", "set", "a0", "name", "old"});
  EXPECT_TRUE(engine.turns("file.mtu", HWTAP_UNAVAILABLE));
  ip({"link", "add", "a0", "mtu", "2222", "type", "veth"});
  EXPECT_TRUE(engine.shows("file.mtu", 2222));
  umount2(sysfs.path().c_str(), MNT_DETACH);
}

// Its count is then a little under the old one, which for the same interface would be noise.
TEST_F(Network, AnInterfaceMadeAgainHasItsTrafficCounted) {
  std::ofstream("/proc/sys/net/ipv6/conf/default/disable_ipv6") << 1;
  const auto make = [] {
    ip({"link", "add", "a0", "up", "type", "veth", "peer", "name", "a1"});
    ip({"link", "set", "a1", "up"});
  };
  const auto send_frames = [](int count) {
    const Descriptor raw(socket(AF_PACKET, SOCK_RAW, 0));
    const sockaddr_ll to{.sll_family = AF_PACKET, .sll_ifindex = static_cast<int>(if_nametoindex("a0"))};
    const std::array<char, 1000> frame{};
    // For a moment after a link comes up, the kernel drops frames and reports success.
    const double wanted = in_the_kernels_file("a0", kSentPackets) + count;
    EXPECT_TRUE(eventually([&] {
      sendto(raw.get(), frame.data(), frame.size(), 0, reinterpret_cast<const sockaddr*>(&to), sizeof to);
      return in_the_kernels_file("a0", kSentPackets) == wanted;
    }));
  };
  make();
  send_frames(100);
  double total = 100'000;
  int frames = 100;
  ASSERT_TRUE(engine_->shows("net.tx_bytes{device=a0}", total));
  for (const bool seen_to_go : {true, false}) {
    if (!seen_to_go) engine_->process().signal(SIGSTOP);
    ip({"link", "del", "a0"});
    if (seen_to_go) {
      ASSERT_TRUE(engine_->turns("net.tx_bytes{device=a0}", HWTAP_UNAVAILABLE));
      engine_->process().signal(SIGSTOP);
    }
    make();
    send_frames(frames -= 5);
    engine_->process().signal(SIGCONT);
    engine_->next("net.tx_bytes{device=a0}");
    // The samples that find the fall, and that tell of it, have no value.
    double after = NAN;
    ASSERT_TRUE(
        eventually([&] { return !std::isnan(after = engine_->next("net.tx_bytes{device=a0}").value); }));
    EXPECT_EQ(after, total);
    send_frames(2);
    EXPECT_TRUE(engine_->shows("net.tx_bytes{device=a0}", total += 2000));
  }
}

TEST_F(Network, AnAddedInterfaceAppearsAndTheReaderKeepsItsHandlesAndHistory) {
  Reader& reader = engine_->reader();
  const Metric loopback = reader.find("net.rx_bytes{device=lo}");
  const Value first = engine_->next("net.rx_bytes{device=lo}");
  const Words add{"link", "add", "a0", "type", "veth", "peer", "name", "a1"};
  ip(add);
  ASSERT_TRUE(engine_->shows("net.rx_bytes{device=a0}", 0));
  const Metric added = reader.find("net.rx_bytes{device=a0}");
  EXPECT_EQ(reader.refresh(), HWTAP_OK);
  EXPECT_EQ(reader.find("net.rx_bytes{device=lo}"), loopback);
  std::uint64_t cursor = first.sequence - 1;
  Samples history;
  reader.read_since({loopback}, cursor, history);
  EXPECT_EQ(history.lost(), 0U);
  EXPECT_EQ(history.at(0).time_ns, first.time_ns);

  ip({"link", "del", "a0"});
  EXPECT_TRUE(eventually([&] { return reader.read(added).status == HWTAP_UNAVAILABLE; }));
  ip(add);
  EXPECT_TRUE(eventually([&] { return reader.read(added).status == HWTAP_OK; }));
}

}  // namespace
}  // namespace hwtap::test

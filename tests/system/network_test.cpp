// The real kernel's interfaces, in a network namespace of the test's own.
#include <netinet/in.h>
#include <sched.h>

#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

void ip(const Words& words) {
  const Outcome outcome = run(Words{"env", "PATH=/usr/sbin:/sbin:/usr/bin:/bin", "ip"} + words);
  ASSERT_EQ(outcome.status, 0) << outcome.err;
}

double loopback_bytes_in_the_kernels_file() {
  const std::string table = contents("/proc/thread-self/net/dev");
  return std::stod(table.substr(table.find(" lo:") + 4));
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
  EXPECT_TRUE(engine_->shows("net.rx_bytes{device=lo}", loopback_bytes_in_the_kernels_file()));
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

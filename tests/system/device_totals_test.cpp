// Which interfaces and disks a total counts, and what a link's speed says of its counters.
#include <sched.h>
#include <sys/mount.h>

#include <set>

#include "tests/support/running_engine.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

class DeviceTotals : public testing::Test {
 protected:
  using Names = std::set<std::string>;

  void start(const std::string& config = "") {
    engine_.emplace(Words{"--root", root_.path(), "--period", "10ms"}, config);
  }

  // Returns its directory. With a driver, it is hardware.
  std::string add_device(const std::string& kind, const std::string& name, const std::string& driver = "") {
    const std::string parent = "sys/devices/" + (driver.empty() ? "virtual" : "pci0000:00/of-" + name);
    const std::string home = parent + '/' + kind + '/' + name;
    root_.write(home + "/uevent", "");
    if (!driver.empty()) {
      root_.write("sys/bus/pci/drivers/" + driver + "/bind", "");
      root_.link(parent + "/driver", "sys/bus/pci/drivers/" + driver);
      root_.link(home + "/device", parent);
    }
    root_.link("sys/class/" + kind + '/' + name, home);
    return home + '/';
  }

  void enslave(const std::string& slave, const std::string& master) {
    root_.link("sys/class/net/" + master + "/lower_" + slave, "sys/class/net/" + slave);
    root_.link("sys/class/net/" + slave + "/master", "sys/class/net/" + master);
  }

  void write_interfaces(const Names& names, std::uint64_t bytes = 1) {
    std::string table = "Inter-|\n face |\n";
    for (const std::string& name : names)
      table += name + ": " + std::to_string(bytes) + " 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n";
    root_.write("proc/net/dev", table);
  }

  void write_disks(const Names& names) {
    std::string table;
    for (const std::string& name : names) table += "0 0 " + name + " 1 0 8 0 0 0 0 0 0 0 0\n";
    root_.write("proc/diskstats", table);
  }

  testing::AssertionResult counts(const std::string& metric, const Names& expected) {
    Names counted;
    const bool came = eventually([&] {
      counted.clear();
      Reader& reader = engine_->reader();
      for (const Metric one : reader.list(metric)) {
        const Description about = reader.describe(one);
        if ((about.flags & HWTAP_REPEATED) == 0 && reader.read(one).status != HWTAP_UNAVAILABLE)
          counted.insert(about.label_values[0]);
      }
      return counted == expected;
    });
    return came ? testing::AssertionSuccess()
                : testing::AssertionFailure() << testing::PrintToString(counted);
  }

  // What a step from one reading to another adds to the port's total, once a further 7 bytes have come.
  double added_by(std::uint64_t from, std::uint64_t to) {
    const auto settle = [&](std::uint64_t bytes) {
      write_interfaces({"port"}, bytes);
      double total = 0;
      EXPECT_TRUE(eventually([&] {
        const Value value = engine_->next("net.rx_bytes");
        total = value.value;
        return value.status == HWTAP_OK;
      }));
      return total;
    };
    const double before = settle(from);
    settle(to);
    return settle(to + 7) - before;
  }

  Scratch root_;
  std::optional<RunningEngine> engine_;
};

TEST_F(DeviceTotals, CountPortsAndNothingOnThemWhateverTheNames) {
  for (const char* port : {"left", "bond9", "ib0", "ib0.8001"}) add_device("net", port, "ice");
  for (const char* software : {"lo", "eth5", "uplink"}) add_device("net", software);
  enslave("left", "eth5");
  root_.link("sys/class/net/uplink/lower_eth5", "sys/class/net/eth5");
  write_interfaces({"left", "bond9", "ib0", "ib0.8001", "lo", "eth5", "uplink"});
  start();
  EXPECT_TRUE(counts("net.rx_bytes", {"left", "bond9", "ib0", "ib0.8001"}));
  start("[source.net]\ninclude = ['eth5', 'uplink', 'lo']");
  EXPECT_TRUE(counts("net.rx_bytes", {"eth5"}));
}

TEST_F(DeviceTotals, FollowAVirtualFunctionThatIsTakenAsASlave) {
  add_device("net", "eth0", "hv_netvsc");
  add_device("net", "enP1s1", "mlx5_core");
  write_interfaces({"eth0", "enP1s1"});
  start();
  EXPECT_TRUE(counts("net.rx_bytes", {"eth0", "enP1s1"}));
  enslave("enP1s1", "eth0");
  EXPECT_TRUE(counts("net.rx_bytes", {"eth0"}));
  EXPECT_TRUE(engine_->shows("net.rx_bytes{device=enP1s1}", 1));
}

TEST_F(DeviceTotals, CountWhatAContainerWasGivenAndNotItsOwnPairs) {
  for (const char* name : {"eth0", "net1", "veth7", "eth0.5"}) {
    const std::string home = add_device("net", name);
    root_.write(home + "ifindex", "2\n");
    root_.write(home + "iflink", "40\n");
  }
  add_device("net", "tunl0");
  write_interfaces({"eth0", "net1", "veth7", "eth0.5", "tunl0"});
  start();
  EXPECT_TRUE(counts("net.rx_bytes", {"eth0", "net1"}));
}

TEST_F(DeviceTotals, GoByNamesWithNoSysfs) {
  write_interfaces({"lo", "eth0", "eno1", "bond0", "bond0.20", "docker0", "veth12ab", "tun0"});
  write_disks({"sda", "sda1", "xvda1", "nvme0n1", "nvme0c0n1", "nvme0n1p1", "nvme1n10", "nvme1n1", "dm-0",
               "bcache0", "zd16"});
  start();
  EXPECT_TRUE(counts("net.rx_bytes", {"eth0", "eno1"}));
  EXPECT_TRUE(counts("disk.reads", {"sda", "xvda1", "nvme0c0n1", "nvme1n10", "nvme1n1"}));
  write_interfaces({"lo", "veth12ab"});
  EXPECT_TRUE(counts("net.rx_bytes", {"veth12ab"}));
}

TEST_F(DeviceTotals, CountTheLowestDisksThatAreSampled) {
  const std::string disk = add_device("block", "cciss!c0d0", "cciss");
  root_.write(disk + "part/partition", "1\n");
  root_.link("sys/class/block/part", disk + "part");
  add_device("block", "sdb", "sd");
  root_.link(add_device("block", "cache") + "slaves/part", disk + "part");
  root_.link(add_device("block", "mpath") + "slaves/sdb", "sys/class/block/sdb");
  add_device("block", "inmemory");
  write_disks({"cciss/c0d0", "part", "sdb", "cache", "mpath", "inmemory"});
  start();
  EXPECT_TRUE(counts("disk.reads", {"cciss/c0d0", "sdb"}));
  write_disks({"cciss/c0d0", "cache", "mpath"});
  EXPECT_TRUE(counts("disk.reads", {"cciss/c0d0", "mpath"}));
}

TEST_F(DeviceTotals, TopAddsWhatIsCountedAndNothingElse) {
  const Names all{"lo", "eth0", "eth1", "bond0", "bond0.20"};
  write_interfaces(all);
  start();
  // A sum that had any of the others in it would lack a part.
  root_.write(
      "proc/net/dev",
      "eth0: 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\neth1: 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\nlo: 1\nbond0: 1\n");
  const auto top_shows = [&](const char* pattern) {
    return eventually([&] {
      return testing::Value(run({HWTAP, "top", "--once", "--segment", engine_->segment()}).out,
                            testing::ContainsRegex(pattern));
    });
  };
  EXPECT_TRUE(engine_->turns("net.rx_bytes{device=bond0}", HWTAP_UNAVAILABLE));
  EXPECT_TRUE(top_shows("Network +in +0 B/s"));
  root_.write("proc/net/dev", "eth0: 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\neth1: 1\n");
  EXPECT_TRUE(top_shows("=\nNetwork\n"));
}

TEST_F(DeviceTotals, TopGivesNoMemoryInUseFromAnImpossibleReading) {
  for (const char* available : {"18446744073708785356", "9000"}) {
    root_.write("proc/meminfo",
                std::string("MemTotal: 8192 kB\nMemFree: 1024 kB\nMemAvailable: ") + available + " kB\n");
    EXPECT_THAT(run({HWTAP, "top", "--once", "--root", root_.path()}).out,
                testing::ContainsRegex("Memory[^\n]* - +of +8"));
  }
}

TEST_F(DeviceTotals, AResetOfAGigabitPortIsNoWrap) {
  root_.write(add_device("net", "port", "igb") + "speed", "1000\n");
  write_interfaces({"port"}, 3'000'000'000);
  start();
  EXPECT_LE(added_by(3'000'000'000, 0), 7);
  write_interfaces({"port"}, 4'294'967'000);
  start();
  EXPECT_EQ(added_by(4'294'967'000, 4), 307);
}

TEST_F(DeviceTotals, ALinkMayPassASpeedThatIsOldOrMadeUp) {
  const std::string port = add_device("net", "port", "igb");
  root_.write(port + "speed", "10\n");
  write_interfaces({"port"});
  start();
  std::uint64_t bytes = 1;
  const auto takes_a_gigabyte = [&] {
    bytes += 1'000'000'007;
    return added_by(bytes - 1'000'000'007, bytes - 7) == 1'000'000'007;
  };
  EXPECT_FALSE(takes_a_gigabyte());
  root_.write(port + "speed", "100000\n");
  EXPECT_TRUE(eventually(takes_a_gigabyte));

  root_.remove("sys");
  root_.write(add_device("net", "port", "vmxnet3") + "speed", "10\n");
  start();
  EXPECT_TRUE(takes_a_gigabyte());
}

TEST_F(DeviceTotals, FollowTheKernelsOwnInterfacesInAContainer) {
  if (!enter_namespaces(CLONE_NEWNET | CLONE_NEWNS) || mount("sysfs", "/sys", "sysfs", 0, nullptr) != 0)
    GTEST_SKIP() << "this user may not make a network namespace with its own sysfs";
  const auto ip = [&](const std::string& lines) {
    return run({"env", "PATH=/usr/sbin:/sbin:/usr/bin:/bin", "ip", "-batch", root_.write("batch", lines)})
        .status;
  };
  if (ip("link add near type veth peer name far\nlink add span type bridge\n") != 0)
    GTEST_SKIP() << "this kernel has no veth or no bridge";
  engine_.emplace(Words{"--period", "10ms", "--sources", "net"});
  EXPECT_TRUE(counts("net.rx_bytes", {"near", "far"}));
  ASSERT_EQ(ip("link set far master span\n"), 0);
  EXPECT_TRUE(counts("net.rx_bytes", {"near"}));
}

}  // namespace
}  // namespace hwtap::test

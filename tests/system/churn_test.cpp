// Devices that come and go all the time, until they have filled the segment more than once.
#include <sched.h>

#include <filesystem>
#include <random>

#include "tests/support/sandbox.hpp"
#include "tests/support/watching.hpp"

namespace hwtap::test {
namespace {

// Makes a change every 100 ms, until the engine has moved to its third segment.
void churn(RunningEngine& engine, const std::function<void()>& change) {
  Watching watcher(engine.segment());
  int moves = 0;
  EXPECT_TRUE(eventually([&] {
    change();
    usleep(100'000);
    moves += engine.reader().refresh() == HWTAP_RESTARTED;
    return moves == 2;
  }));
  EXPECT_TRUE(watcher.reads_again());
}

TEST(Churn, OfTheKernelsInterfaces) {
  if (!enter_namespaces(CLONE_NEWNET)) GTEST_SKIP() << "this user may not make a network namespace";
  const ClockFile clock;
  const Scratch scratch;
  RunningEngine engine({"--period", "10ms", "--sources", "net,file"},
                       "capacity = '256KiB'\n" + clock.section());
  const auto ip = [&](const std::string& lines) {
    const Outcome outcome =
        run({"env", "PATH=/usr/sbin:/sbin:/usr/bin:/bin", "ip", "-batch", scratch.write("batch", lines)});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  };
  // Once up, an interface sends IPv6's announcements, so that its counters move.
  const auto made = [](const std::string& name) {
    return "link add " + name + " up type veth peer name p" + name + "\nlink set p" + name + " up\n";
  };
  std::mt19937 random(9);
  std::array<std::string, 3> names{"x1", "x2", "x3"};
  for (const std::string& name : names) ip(made(name));
  int serial = 0;
  churn(engine, [&] {
    std::string& name = names.at(random() % names.size());
    const std::string old = name;
    const auto kind = random() % 4;
    if (kind != 0) name = 'v' + std::to_string(++serial);
    ip(kind == 1 ? "link set " + old + " down\nlink set " + old + " name " + name + " up\n"
                 : "link del " + old + '\n' + made(name));
  });
  ip("link add last type veth\n");
  EXPECT_TRUE(engine.shows("net.tx_bytes{device=last}", 0));
}

TEST(Churn, OfDisks) {
  const ClockFile clock;
  const Scratch root("/dev/shm");
  std::map<std::string, int> reads{{"sda", 1}};
  const auto write_table = [&] {
    std::string table;
    int minor = 0;
    for (const auto& [name, count] : reads) {
      root.write("sys/block/" + name + "/size", "1");
      table += "   8 " + std::to_string(name == "sda" ? 0 : minor += 16) + ' ' + name + ' ' +
               std::to_string(count) + " 0 8 0 0 0 0 0 0 0 0\n";
    }
    root.write("proc/diskstats", table);
  };
  write_table();
  RunningEngine engine({"--period", "10ms", "--sources", "disk,file", "--root", root.path()},
                       "capacity = '256KiB'\n" + clock.section());
  std::mt19937 random(10);
  int serial = 0;
  churn(engine, [&] {
    for (auto& [name, count] : reads) count = name != "sda" && random() % 4 == 0 ? 0 : count + 1000;
    std::erase_if(reads, [&](const auto& disk) { return disk.first != "sda" && random() % 3 == 0; });
    for (int i = 0; i < 2; ++i) reads["nvme" + std::to_string(++serial) + "n1"] = 1;
    write_table();
  });
  EXPECT_TRUE(engine.shows("disk.reads{device=sda}", reads["sda"]));
  EXPECT_TRUE(engine.shows("disk.reads{device=nvme" + std::to_string(serial) + "n1}", 1));
}

TEST(Churn, DoesNotWaitForTheSegmentToFillBeforeItFreesMemory) {
  const Scratch root("/dev/shm");
  const auto write_table = [&](int first, int count) {
    std::string table = "Inter-|\n face |\n";
    for (int i = first; i < first + count; ++i)
      table += 'v' + std::to_string(i) + ": 5 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n";
    root.write("proc/net/dev", table);
  };
  write_table(0, 200);
  RunningEngine engine({"--period", "10ms", "--sources", "net", "--root", root.path()});
  ASSERT_GT(std::filesystem::file_size(engine.segment()), 32U << 20);
  write_table(200, 1);
  EXPECT_TRUE(eventually([&] { return std::filesystem::file_size(engine.segment()) < 1U << 20; }));
  EXPECT_TRUE(engine.shows("net.rx_bytes{device=v200}", 5));
}

}  // namespace
}  // namespace hwtap::test

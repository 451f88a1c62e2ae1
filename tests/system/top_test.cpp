// hwtap top, in a real terminal and as plain text.
#include <csignal>
#include <sstream>

#include "tests/support/fake_gpus.hpp"
#include "tests/support/fpga_tree.hpp"
#include "tests/support/gpu_tables.hpp"
#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

using testing::ContainsRegex;

const Words kBusyScreen{"bank0 +\\[[^ ]+ +\\] +25.0 %",
                        "bank3 +\\[ +\\] +0.0 %",
                        "Power +34.0 W",
                        "\\[0\\] bank0 +MEM_DDR4 +36 C +16 GB +4 GB +16\n",
                        "\\[1\\] bank1 +MEM_DDR4 +38 C +16 GB +0 B +0\n",
                        "bank2 +MEM_DDR4 +46 C",
                        "bank3 +MEM_DDR4 +41 C",
                        "H2C +C2H",
                        "channel 0 +75 GB [^\n]* 78 GB",
                        "channel 1 +61600 MB [^\n]* 61440 MB",
                        "0x1800000 +vadd:vadd_1 +68",
                        "0x1c00000 +vadd:vadd_2 +68",
                        "0x250000 +copy:copy_1 +6 "};
const Words kIdleScreen{"no xclbin",
                        "bank1 +\\[ +\\] +0.0 %",
                        "Power +23.0 W",
                        "\\[1\\] bank1 +MEM_DDR4 +36 C +64 GB +0 B +0\n",
                        "channel 1 +0 B [^\n]* 0 B",
                        "Compute units +none"};

class Top : public testing::Test {
 protected:
  void SetUp() override {
    if (run({"sh", "-c", "command -v tmux"}).status != 0) GTEST_SKIP() << "tmux is not installed";
    add_busy_fpga(root_, "0000:04:00", 2021);
    add_idle_fpga(root_, "0000:b3:00");
  }

  void TearDown() override { tmux({"kill-server"}); }

  std::string tmux(const Words& words) const {
    return run(Words{"tmux", "-u", "-f", "/dev/null", "-S", root_ / "tmux"} + words).out;
  }

  // The shell then says how it ended, and whether the terminal is as it was.
  void open(const Words& options, const Words& environment = {"LC_ALL=C.UTF-8"}) const {
    tmux(
        Words{"new-session", "-d", "-x", "80", "-y", "24", "env", "-u", "NO_COLOR"} + environment +
        Words{
            "sh", "-c",
            R"sh(trap : INT; was=$(stty -g); "$@"; echo "status $?"; [ "$was" = "$(stty -g)" ] && echo sane; exec cat)sh",
            "sh", HWTAP, "top"} +
        options);
  }

  std::string screen() const { return tmux({"capture-pane", "-p"}); }

  testing::AssertionResult shows(const Words& patterns) const {
    std::string seen;
    const bool found = eventually([&] {
      seen = screen();
      return std::ranges::all_of(
          patterns, [&](const std::string& one) { return testing::Value(seen, ContainsRegex(one)); });
    });
    return found ? testing::AssertionSuccess() : testing::AssertionFailure() << seen;
  }

  Scratch root_;
};

TEST_F(Top, ShowsBothScreensOfTheManualInEightyByTwentyFour) {
  open({"--root", root_.path(), "-d", "0", "-i", "1"});
  EXPECT_TRUE(shows(kBusyScreen + Words{"\\[4 FPGAs\\]", "■", "▃"}));
  EXPECT_THAT(screen(), Not(HasSubstr("lines")));
  tmux({"send-keys", "q"});
  EXPECT_TRUE(shows({"status 0\nsane"}));
  open({"--root", root_.path(), "-d", "B3:00.0"}, {"LC_ALL=C"});
  EXPECT_TRUE(shows(kIdleScreen));
  EXPECT_THAT(screen(), Not(HasSubstr("bank0")));
  tmux({"send-keys", "C-c"});
  EXPECT_TRUE(shows({"status 0\nsane"}));
}

TEST_F(Top, ScrollsAndResizesOnALargeMachine) {
  if (!GpuTable::have_layouts()) GTEST_SKIP() << "the layouts are not beside " << data_path("");
  const auto write_times = [&](int ticks) {
    std::string stat;
    for (int cpu = 0; cpu < 256; ++cpu) {
      stat += "cpu" + std::to_string(cpu) + ' ' + std::to_string(3 * ticks) + " 0 0 " +
              std::to_string(ticks) + " 0 0 0 0 0 0\n";
    }
    root_.write("proc/stat", stat);
  };
  write_times(0);
  GpuTable table("1.8");
  table.set("num_partition", 8)
      .set("average_gfx_activity", 64)
      .set("curr_socket_power", 550)
      .set("current_gfxclk", 2100);
  for (int slot = 0; slot < 8; ++slot)
    table.set("gfx_busy_inst", 10 + slot, 0, slot).set("gfx_below_host_limit_total_acc", 0, 0, slot);
  Words devices;
  for (int gpu = 0; gpu < 8; ++gpu)
    devices.push_back(add_amd_gpu(root_, gpu, "0000:1" + std::to_string(gpu) + ":00.0", "74A1"));
  const auto write_tables = [&](int ticks) {
    table.set("accumulation_counter", 10 * ticks)
        .set("ppt_residency_acc", ticks)
        .set("gfx_below_host_limit_total_acc", 4 * ticks, 0, 7);
    for (const std::string& device : devices) root_.write(device + "gpu_metrics", table.bytes);
  };
  write_tables(0);
  auto shows_under_load = [&, ticks = 0](const char* pattern) mutable {
    return eventually([&] {
      write_times(++ticks);
      write_tables(ticks);
      return testing::Value(screen(), ContainsRegex(pattern));
    });
  };
  open({"--root", root_.path(), "-i", "0.2"});
  EXPECT_TRUE(shows_under_load("amd 7 [^\n]* 64.0 % [^\n]* 550 W [^\n]* 2.10 GHz power"));
  // On a slow machine the CPUs come after the GPUs, and until then there is nothing to scroll.
  tmux({"send-keys", "2"});
  EXPECT_TRUE(shows({"lines 1-20 of 256"}));
  tmux({"send-keys", "End"});
  EXPECT_TRUE(shows({"CPU +BUSY", "\n 255 ", "lines 237-256 of 256"}));
  EXPECT_TRUE(shows_under_load("\n 255 [^\n]* 75.0 % +75 +0"));
  tmux({"send-keys", "PPage", "Up"});
  EXPECT_TRUE(shows({"lines 216-235 of 256"}));
  tmux({"resize-window", "-x", "120", "-y", "50"});
  EXPECT_TRUE(shows({"lines 211-256 of 256"}));
  tmux({"send-keys", "Tab", "End"});
  EXPECT_TRUE(shows_under_load("GPU amd 7 0000:17:00.0.*throttled: power.*\n  7 [^\n]* 17.0 % +- +40.0 %"));
  for (const char* size : {"5", "2"})
    tmux({"resize-window", "-x", size, "-y", size, ";", "send-keys", "1", "2", "3", "4", "5", "End"});
  tmux({"resize-window", "-x", "80", "-y", "24", ";", "send-keys", "6"});
  EXPECT_TRUE(shows({"\\[6 Engine\\]", "amdgpu.0 +worker +100 ms"}));
}

TEST_F(Top, MarksStaleValuesAndFollowsANewEngine) {
  RunningEngine engine({"--root", root_.path()});
  open({"--segment", engine.segment(), "-d", "0000:04:00.1", "-i", "100ms"});
  EXPECT_TRUE(shows({"34.0 W"}));
  engine.stop(SIGKILL);
  EXPECT_TRUE(shows({"STALE: the engine", "stale: "}));
  EXPECT_THAT(screen(), Not(HasSubstr("34.0 W")));
  engine.start();
  EXPECT_TRUE(shows({"34.0 W", "arrows scroll"}));
}

TEST_F(Top, HasColoursUnlessTheyAreRefused) {
  for (const bool refused : {false, true}) {
    open({"--root", root_.path(), "-d", "0"}, {refused ? "NO_COLOR=1" : "NO_COLOR="});
    ASSERT_TRUE(shows({"25.0 %"}));
    EXPECT_EQ(
        testing::Value(tmux({"capture-pane", "-p", "-e"}), ContainsRegex("\x1b\\[([0-9]+;)*3[0-8][;m]")),
        !refused);
  }
}

TEST_F(Top, RefusesATerminalThatCannotShowIt) {
  for (const char* name : {"TERM=dumb", "TERM=nonesuch"}) {
    open({"--root", root_.path()}, {name});
    EXPECT_TRUE(shows({"hwtap: TERM is", "status 1\nsane"}));
  }
}

TEST_F(Top, PrintsPlainTextWhereThereIsNoTerminal) {
  const FakeGpus gpus;
  gpus.tell("1.bus !15");
  root_.write("sys/bus/pci/devices/0000:04:00.1/rom.u.1025/VBNV", "\x1b]0;title\a\n");
  const Outcome outcome =
      run({HWTAP, "top", "--root", root_.path(), "--sources", "xrt,nvidia"}, gpus.prepare());
  EXPECT_EQ(outcome.status, 0);
  for (const std::string& pattern :
       kBusyScreen + kIdleScreen + Words{"throttled: power \\(sw power cap\\)", "609 W of 650 W", "No CPU"}) {
    EXPECT_THAT(outcome.out, ContainsRegex(pattern));
  }
  std::istringstream lines(outcome.out);
  for (std::string line; std::getline(lines, line);) EXPECT_THAT(line, testing::MatchesRegex("[ -~]{0,80}"));
}

TEST_F(Top, AnUnknownCardListsTheCards) {
  for (const char* card : {"2", "05:00.1", "first"}) {
    EXPECT_TRUE(refused(run({HWTAP, "top", "--root", root_.path(), "-d", card}), 1,
                        {card, "0 (0000:04:00.1), 1 (0000:b3:00.1)"}));
  }
  EXPECT_TRUE(refused(run({HWTAP, "top", "-i", "0"}), 2, {"--interval"}));
}

}  // namespace
}  // namespace hwtap::test

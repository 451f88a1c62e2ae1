// Tables whose rows are repeated, short, long, reordered or cut, when first read and when they change.
#include <cmath>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

class TableShapes : public testing::Test {
 protected:
  using Values = std::map<std::string, double>;
  static constexpr double kNoValue = NAN;

  // Writes the table, and the first time starts an engine on it.
  void give(const std::string& file, const std::string& text, const Values& expected,
            const std::string& config = "") {
    SCOPED_TRACE(text);
    root_.write(file, text);
    std::string periods;
    for (const std::string source : {"interrupts", "softirqs", "tcp", "numa", "schedstat"})
      periods += "[source." + source + "]\nperiod = '5ms'\n";
    if (!engine_) engine_.emplace(Words{"--root", root_.path(), "--period", "5ms"}, periods + config);
    for (const auto& [pattern, number] : expected)
      EXPECT_TRUE(std::isnan(number) ? engine_->turns(pattern, HWTAP_UNAVAILABLE)
                                     : engine_->shows(pattern, number));
  }

  bool has(const std::string& pattern) { return !engine_->reader().list(pattern).empty(); }

  Scratch root_;
  std::optional<RunningEngine> engine_;
};

TEST_F(TableShapes, ARepeatedRowMovesNoOtherAndZerosDoNotReplaceIt) {
  give("proc/stat", "cpu  0 0 0 0\ncpu  300 3 9 80\ncpu0 100 1 4 50\ncpu1 200 2 5 30\nctxt 888\n",
       {{"cpu.total_time{mode=user}", 3},
        {"cpu.time{cpu=0,mode=user}", 1},
        {"cpu.time{cpu=1,mode=user}", 2},
        {"cpu.ctxt", 888}});
  give("proc/stat",
       "cpu  301 3 9 80\ncpu  0 0 0 0\ncpu1 201 2 5 30\ncpu2 7 0 0 0\ncpu2 8 0 0 0\ncpu1 9\nctxt 889\n",
       {{"cpu.total_time{mode=user}", 3.01},
        {"cpu.time{cpu=1,mode=user}", 2.01},
        {"cpu.time{cpu=2,mode=user}", 0.08},
        {"cpu.time{cpu=0,mode=user}", kNoValue},
        {"cpu.ctxt", 889}});
}

TEST_F(TableShapes, ARowGainsColumnsButGivesNothingOnceItDropsOne) {
  give("proc/stat", "cpu0 1 2\nctxt 1\n", {{"cpu.time{mode=user}", kNoValue}});
  give("proc/stat", "cpu0 1 2 3 4 5 6 7 8 9 10 11\nctxt 2\n",
       {{"cpu.time{mode=steal}", 0.08}, {"cpu.ctxt", 2}});
  give("proc/stat", "cpu0 1 2 3 4 5 6 7 9 9 10 11\nctxt 3\n",
       {{"cpu.time{mode=steal}", 0.09}, {"cpu.ctxt", 3}});
  give("proc/stat", "cpu0 1 3 4 5 6 7 9 9 10\nctxt 4\n",
       {{"cpu.time{mode=nice}", kNoValue}, {"cpu.ctxt", 4}});
  give("proc/stat", "cpu0 1 2 3 cpu1 5 6 7 9 9 10 11 12\nctxt 5\n",
       {{"cpu.ctxt", 5}, {"cpu.time{mode=irq}", kNoValue}});
}

TEST_F(TableShapes, ARowThatWasTooLongForAMomentIsReadAgain) {
  const std::string rest = " 2 3 4 5 6 7 8 9 10 11";
  give("proc/diskstats", "8 0 sda 1" + rest + " 8 16 sdb 1" + rest + '\n', {{"disk.reads", kNoValue}});
  give("proc/diskstats", "8 0 sda 2" + rest + '\n', {{"disk.reads", 2}});
  give("proc/diskstats", "8 0 sda 3" + rest + " 12 13 14 15\n", {{"disk.reads", 3}});
  give("proc/diskstats", "8 0 sda 4" + rest + '\n', {{"disk.reads", 4}, {"disk.discards", kNoValue}});
}

TEST_F(TableShapes, SchedstatPassesOverARepeatThatSaysNothing) {
  give("proc/schedstat",
       "version 15\ncpu0 0 0 0 0 0 0 7 8 9\ncpu0 0 0 0 0 0 0 0 0 0\ncpu0 1 2\ncpu1 0 0 0 0 0 0 4 5\n",
       {{"schedstat.timeslices{cpu=0}", 9}, {"schedstat.run_time{cpu=1}", kNoValue}});
}

TEST_F(TableShapes, ADiskGivesOnlyWholeSetsOfColumns) {
  const std::string eleven = " 1 2 3 4 5 6 7 8 9 10 11";
  give("proc/diskstats",
       "8 0 sda" + eleven + " 12 13 14\n8 16 sdb" + eleven + " 12 13 14 15 16\n8 32 sdc" + eleven +
           " 12 13 14 15 16 17 18\n8 48 sdd 1 2 3 4\n8 64" + eleven + " 12\n",
       {{"disk.read_bytes{device=sda}", 1536},
        {"disk.discards{device=sdb}", 12},
        {"disk.flushes{device=sdc}", 16},
        {"disk.reads{device=sdd}", kNoValue}});
  EXPECT_FALSE(has("disk.discards{device=sda}"));
  EXPECT_FALSE(has("disk.flushes{device=sdb}"));
  EXPECT_FALSE(has("disk.reads{device=1}"));
  give("proc/diskstats", "8 0 sda" + eleven + " 12 13 14 15\n", {{"disk.discards{device=sda}", 12}});
}

TEST_F(TableShapes, ANumberThatMayBeCutIsNoValue) {
  root_.write("proc/stat", "cpu0 1 2 3 4000 5\ncpu1 1 2 3 40");
  give("proc/vmstat", "nr_dirty 7\nnr_free_pages 1233",
       {{"vmstat.nr_free_pages", 1233}, {"cpu.time{cpu=1,mode=idle}", kNoValue}});
  give("proc/vmstat", "nr_dirty 7\nnr_free_pages 1234\n", {{"vmstat.nr_free_pages", 1234}});
  give("proc/vmstat", "nr_dirty 6\nnr_free_pages 12",
       {{"vmstat.nr_dirty", 6}, {"vmstat.nr_free_pages", kNoValue}});
  give("proc/vmstat", "nr_dirty 8\nnr_fr", {{"vmstat.nr_dirty", 8}});
  EXPECT_FALSE(has("vmstat.nr_fr"));
  give("proc/meminfo", "MemTotal: 8 kB\nMemFree: 4\n", {{"memory.MemFree", kNoValue}});
  give("proc/meminfo", "MemTotal: 8 kB\nMemFree: 4 kB", {{"memory.MemFree", 4096}});
}

TEST_F(TableShapes, PressureGoesByTheNamesOfItsItems) {
  give("proc/pressure/io", "some total=500000 avg5=9.00 avg10=1.25\nfull avg10=300.00 total=12",
       {{"pressure.total{kind=some}", 0.5},
        {"pressure.avg10{kind=some}", 1.25},
        {"pressure.avg60{kind=some}", kNoValue},
        {"pressure.avg10{kind=full}", kNoValue},
        {"pressure.total{kind=full}", 12e-6}});
  give("proc/pressure/io", "some avg10=1.50 total=550000\nsome avg10=0.00 total=0\n",
       {{"pressure.avg10{kind=some}", 1.5}, {"pressure.total{kind=some}", 0.55}});
  give("proc/pressure/io", "some avg10=1.75 total=5600000",
       {{"pressure.avg10{kind=some}", 1.75}, {"pressure.total{kind=some}", kNoValue}});
  give("proc/pressure/io", "some avg10=2.00 full avg10=3.00 total=600000\n",
       {{"pressure.avg10{kind=some}", 2}, {"pressure.total{kind=some}", kNoValue}});
}

TEST_F(TableShapes, AKeyedFilesRepeatTakesNoOtherRowsName) {
  give("keyed", "a 1\na 2\na_2 3\nb 4",
       {{"file.x{key=a_2}", 3}, {"file.x{key=a_3}", 2}, {"file.x{key=b}", 4}},
       file_section("x", root_ / "keyed"));
  give("keyed", "b 45 kB\n", {{"file.x{key=b}", 46080}});
  give("keyed", "a 1\nc 6", {{"file.x{key=a}", 1}, {"file.x{key=c}", 6}});
}

TEST_F(TableShapes, NegativesPrintedUnsignedAreNoValue) {
  root_.write("proc/stat", "procs_running 2\nprocs_blocked 4294967295\n");
  root_.write("proc/vmstat", "nr_dirty 18446744073709551610\n");
  root_.write("proc/diskstats", "8 0 sda 1 2 3 4 5 6 7 8 4294967295 10 11\n");
  root_.write("proc/net/snmp", "Tcp: CurrEstab InSegs\nTcp: CurrEstab InSegs\nTcp: 18446744073709551615 6\n");
  root_.write("sys/devices/system/node/node0/meminfo", "Node 0 MemUsed: 18446744073709551000 kB\n");
  give("proc/meminfo", "MemAvailable: 18446744073708785356 kB\nHugePages_Rsvd: 18446744073709551615\n",
       {{"cpu.procs_running", 2},
        {"cpu.procs_blocked", kNoValue},
        {"vmstat.nr_dirty", kNoValue},
        {"disk.reads", 1},
        {"disk.in_flight", kNoValue},
        {"tcp.InSegs", 6},
        {"tcp.CurrEstab", kNoValue},
        {"numa.MemUsed", kNoValue},
        {"memory.MemAvailable", kNoValue},
        {"memory.HugePages_Rsvd", kNoValue}});
}

TEST_F(TableShapes, ACounterDoesNotBeginAtAnImpossibleReading) {
  const std::string minus_one = " 18446744073709551615";
  root_.write("proc/vmstat", "pgfault" + minus_one + '\n');
  root_.write("proc/net/dev", "eth0: 1 2 3" + minus_one + " 0 0 0 0 0 0 0 0 0 0 0 0\n");
  root_.write("proc/diskstats", "8 0 sda 1 2" + minus_one + " 4 5 6 7 8 9 10 11\n");
  root_.write("proc/pressure/io", "some total=18446744073709551\n");
  root_.write("proc/interrupts", "CPU0\nLOC:" + minus_one + "  Timer\nRES: 4  Rescheduling\n");
  root_.write("proc/meminfo", "MemTotal: 0 kB\nSwapTotal: 0 kB\n");
  // The steal time is -1 ns, in ticks.
  give("proc/stat", "cpu0 100 0 0 8300000000000000000 0 0 0 1844674407370\n",
       {{"cpu.time{mode=user}", 1},
        {"cpu.time{mode=idle}", kNoValue},
        {"cpu.time{mode=steal}", kNoValue},
        {"vmstat.pgfault", kNoValue},
        {"net.rx_errors", 3},
        {"net.rx_dropped", kNoValue},
        {"disk.read_bytes", kNoValue},
        {"pressure.total", kNoValue},
        {"interrupts.total", kNoValue},
        {"memory.MemTotal", kNoValue},
        {"memory.SwapTotal", 0}});
  give("proc/stat", "cpu0 100 0 0 500 0 0 0 0\n", {{"cpu.time{mode=idle}", 5}});
}

TEST_F(TableShapes, InterruptTotalsLeaveOutRowsThatRepeatOrHaveNoCounts) {
  give("proc/interrupts",
       "  CPU0 CPU1\n 17: 4000 0  ARMCTRL-level 1 Edge  mailbox\n 17: 4100 0  ARMCTRL-level 1 Edge  "
       "mailbox\nFIQ:  usb_fiq\n"
       "CAL: 50 5  Function call interrupts\nTLB: 49 4  TLB shootdowns\nEXT: 7 1\nCLK: 7 1  [EXT] Clock "
       "Comparator\n"
       "BAD: 3\nNEW: 9\nMIS: 0",
       {{"interrupts.total{cpu=0}", 4157},
        {"interrupts.total{cpu=1}", 6},
        {"interrupts.count{cpu=0,irq=TLB}", 49}});
  Reader& reader = engine_->reader();
  EXPECT_NE(reader.describe(reader.find("interrupts.count{cpu=0,irq=TLB}")).flags & HWTAP_REPEATED, 0U);
}

TEST_F(TableShapes, TwoInterruptRowsOfOneKeyAreEachCountedOnce) {
  const auto rows = [](const std::string& events, const std::string& others) {
    return "CPU0\nLOC: " + events + "  Local timer interrupts for timer event device\nLOC: " + others +
           "  Local timer interrupts for others\n";
  };
  give("proc/interrupts", rows("9000", "20"), {{"interrupts.total", 9020}});
  give("proc/interrupts", rows("9001", "22"),
       {{"interrupts.total", 9023}, {"interrupts.count{name=*others}", 22}});
  EXPECT_EQ(engine_->next("interrupts.total").value, 9023);
}

TEST_F(TableShapes, AnInterruptTotalHasNoValueWhileARowIsDamaged) {
  const std::string top = "CPU0 CPU1\n 9: 1 2  IO-APIC  acpi\n";
  for (const char* damaged :
       {"LOC: 10  Timer\n", "LOC: 10 15 20  Timer\n", "LOC:  Timer\n", "LOC: 10 2", ""}) {
    give("proc/interrupts", top + "LOC: 10 20  Timer\n", {{"interrupts.total{cpu=1}", 22}});
    give("proc/interrupts", top + damaged,
         {{"interrupts.total{cpu=1}", kNoValue},
          {"interrupts.count{cpu=1,irq=LOC}", kNoValue},
          {"interrupts.count{cpu=1,irq=9}", 2}});
  }
}

TEST_F(TableShapes, AnInterruptNumberThatIsGivenOutAgainCountsFromZero) {
  give("proc/interrupts", "CPU0\n 30: 5000  PCI-MSI  eth0\n", {{"interrupts.total", 5000}});
  give("proc/interrupts", "CPU0\n 30: 7  PCI-MSI  nvme0q1\n", {{"interrupts.total", 5007}});
}

TEST_F(TableShapes, OneCpuCannotGainTenMinutesAtOnceButAThousandCan) {
  give("proc/stat", "cpu  5 0 0 0\ncpu0 5 0 0 0\nctxt 1\n", {{"cpu.time{mode=user}", 0.05}});
  give("proc/stat", "cpu  5 0 0 0\ncpu0 5 0 0 0\ncpu999 0 0 0 0\nctxt 2\n", {{"cpu.ctxt", 2}});
  give("proc/stat", "cpu  60005 0 0 0\ncpu0 60005 0 0 0\ncpu999 0 0 0 0\nctxt 3\n",
       {{"cpu.total_time{mode=user}", 600.05}});
  EXPECT_FALSE(engine_->next("cpu.time{cpu=0,mode=user}").value > 1);
}

}  // namespace
}  // namespace hwtap::test

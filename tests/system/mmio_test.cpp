// Mapped registers. This process stands in for the device, by writing a file that the engine has mapped.
#include <endian.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cstring>
#include <filesystem>
#include <thread>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

constexpr std::size_t kBytes = 0x4000;
const std::string kArbel = "struct = 'arbelprm_performance_counters_st'\n";

class Mmio : public testing::Test {
 protected:
  Mmio() { create(); }
  ~Mmio() override { munmap(bytes_, kBytes); }

  void create() {
    const Descriptor file(open(scratch_.write("bar", std::string(kBytes, '\0')).c_str(), O_RDWR));
    bytes_ = static_cast<char*>(
        mmap(bytes_, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED | (bytes_ ? MAP_FIXED : 0), file.get(), 0));
  }

  template <class Word>
  void store(std::size_t offset, Word value) {
    __atomic_store_n(reinterpret_cast<Word*>(bytes_ + offset), value, __ATOMIC_SEQ_CST);
  }
  void big(std::size_t offset, std::uint32_t value) { store(offset, htobe32(value)); }

  std::string section(const std::string& more) const {
    return "[[mmio]]\nname = 'hca'\npath = '" + path_ + "'\n" + more;
  }
  RunningEngine& start(const std::string& more, const std::string& period = "1ms") {
    return engine_.emplace(Words{"--sources", "mmio", "--period", period}, section(more));
  }
  Outcome refusal(const std::string& more) const {
    return run(
        {HWTAPD, "--segment", scratch_ / "segment", "--config", scratch_.write("a.toml", section(more))});
  }

  Scratch scratch_{"/dev/shm"};
  std::string path_ = scratch_ / "bar";
  char* bytes_ = nullptr;
  std::optional<RunningEngine> engine_;
};

TEST_F(Mmio, WatchSeesArbelCountersAcrossAWrapWithTheirMissRatio) {
  big(0x2000, 0xffffff00);
  RunningEngine& engine = start(kArbel + "offset = 0x2000", "100us");
  EXPECT_EQ(engine.reader().list("hca.*").size(), 9U);
  Process watch({HWTAP, "watch", "hca.sqpc_*", "--segment", engine.segment(), "--csv", "-i", "20ms"});
  const auto sees = [&](const std::string& start, const std::string& end) {
    return eventually([&] {
      const std::string line = watch.line().value_or("");
      return line.find(start) != std::string::npos && line.ends_with(end);
    });
  };
  EXPECT_TRUE(sees(",hca.sqpc_access_cnt,4294967040,", ",ok"));
  // 512 accesses and 128 misses, in one store.
  store(0x2000, htobe64(0x0000010000000080));
  EXPECT_TRUE(sees(",hca.sqpc_access_cnt,4294967552,", ",ok"));
  EXPECT_TRUE(sees(",hca.sqpc_miss_cnt,128,", ",0.25,ok"));
}

TEST_F(Mmio, RegistersComeInEachWidthAndByteOrder) {
  std::memcpy(bytes_, "\x01\x02\x03\x84\x05\x06\x07\x08", 8);
  RunningEngine& engine = start(R"(registers = [
    {name = "le", offset = 0}, {name = "be", offset = 0, endian = "big"},
    {name = "part", offset = 0, bits = 8, shift = 8, scale = 0.5, unit = "volts"},
    {name = "negative", offset = 0, bits = 8, shift = 24, signed = true},
    {name = "wide", offset = 0, bits = 40}, {name = "wide_be", offset = 0, bits = 64, endian = "big"},
    {name = "whole", offset = 0, bits = 16, shift = 48, access = 64},
    {name = "half", offset = 6, bits = 16, access = 16, endian = "big"}, {name = "byte", offset = 5, bits = 8, access = 8}])");
  for (const auto& [name, value] : std::map<std::string, double>{{"le", 0x84030201},
                                                                 {"be", 0x01020384},
                                                                 {"part", 1},
                                                                 {"negative", -124},
                                                                 {"wide", 0x0584030201},
                                                                 {"whole", 0x0807},
                                                                 {"half", 0x0708},
                                                                 {"byte", 6}}) {
    EXPECT_TRUE(engine.shows("hca." + name, value));
  }
  EXPECT_EQ(engine.next("hca.wide_be").raw, 0x0102038405060708U);
}

TEST_F(Mmio, ANarrowCounterIsWidenedOverManyWraps) {
  RunningEngine& engine =
      start("registers = [{name = 'n', offset = 0, bits = 5, shift = 3, kind = 'counter'}]");
  for (std::uint32_t total = 25; total < 400; total += 25) {
    store(0, total << 3 | 7);
    ASSERT_TRUE(engine.shows("hca.n", total));
  }
}

TEST_F(Mmio, AWriterThatStartsAgainAddsNothing) {
  store(0, htobe64(std::uint64_t{1000} << 32 | 3'000'000'000));
  RunningEngine& engine = start(kArbel);
  store(0, htobe64(0x500000005));
  engine.next("hca.sqpc_access_cnt");
  EXPECT_TRUE(engine.shows("hca.sqpc_access_cnt", 1000));
  EXPECT_TRUE(engine.shows("hca.sqpc_miss_cnt", 3e9));
}

TEST_F(Mmio, ASplitCounterIsNeverTorn) {
  RunningEngine& engine = start("registers = [{name = 'n', offset = 0, bits = 64, endian = 'big'}]", "20us");
  std::atomic<bool> done = false;
  // Both halves are always equal, and change with every store.
  std::thread device([&] {
    for (std::uint64_t half = 1; !done; ++half) {
      store(0, htobe64((half & 0xfffffff) * 0x100000001));
      for (int i = 0; i < 10; ++i) store(64, half);
    }
  });
  const Metric metric = engine.reader().find("hca.n");
  std::uint64_t cursor = 0;
  std::size_t good = 0;
  Samples samples;
  EXPECT_TRUE(eventually([&] {
    engine.reader().read_since({metric}, cursor, samples);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      good += samples.at(i).raw != 0 ? 1 : 0;
      EXPECT_EQ(samples.at(i).raw >> 32, samples.at(i).raw & UINT32_MAX);
    }
    return good > 10'000;
  }));
  done = true;
  device.join();
}

// A file does not clear itself, so each sample finds the same count waiting.
TEST_F(Mmio, ReadingsOfAClearOnReadRegisterAddUp) {
  store(0, 7U);
  const Value value = start("registers = [{name = 'n', offset = 0, clear_on_read = true}]").next("hca.n");
  EXPECT_EQ(value.raw, 7 * value.sequence);
}

TEST_F(Mmio, AllOnesEverywhereIsADeviceThatHasGoneAndAddsNothing) {
  big(0, 1000);
  RunningEngine& engine = start(kArbel);
  big(4, UINT32_MAX);
  EXPECT_TRUE(engine.shows("hca.sqpc_miss_cnt", UINT32_MAX));
  const auto fill = [&](char byte) {
    const Descriptor file(open(path_.c_str(), O_WRONLY));
    ASSERT_EQ(write(file.get(), std::string(256, byte).data(), 256), 256);
  };
  fill('\xff');
  for (const char* name : {"hca.sqpc_access_cnt", "hca.sqpc_miss_cnt"})
    EXPECT_TRUE(engine.turns(name, HWTAP_UNAVAILABLE));
  fill(0);
  EXPECT_TRUE(engine.shows("hca.sqpc_access_cnt", 1000));
}

TEST_F(Mmio, AFileCutShortIsUnavailableUntilItIsWholeAgain) {
  RunningEngine& engine = start(kArbel + "offset = 0x1000");
  double total = 0;
  // Past its page, which faults; and inside it, which reads as zeros.
  for (const std::size_t size : {0, 0x1010}) {
    big(0x1034, 5000);
    EXPECT_TRUE(engine.shows("hca.mpt_miss_cnt", total += 5000));
    std::filesystem::resize_file(path_, size);
    EXPECT_EQ(engine.next("hca.mpt_miss_cnt").status, HWTAP_UNAVAILABLE);
    std::filesystem::resize_file(path_, kBytes);
    EXPECT_TRUE(engine.shows("hca.mpt_miss_cnt", total));
  }
}

TEST_F(Mmio, AFileThatIsRemovedOrComesLateIsFollowed) {
  scratch_.remove("bar");
  RunningEngine& engine = start("registers = [{name = 'n', offset = 0}]");
  for (const std::uint32_t value : {5, 6}) {
    EXPECT_TRUE(engine.turns("hca.n", HWTAP_UNAVAILABLE));
    create();
    store(0, value);
    EXPECT_TRUE(engine.shows("hca.n", value));
    scratch_.remove("bar");
  }
}

TEST_F(Mmio, AHeadersArraysBecomeLabelsAndAStuckPortCounterSaturates) {
  scratch_.write("a.h", "struct q { u8 depth[2][0x10]; }; struct s { struct q queue[2]; };");
  big(4, 0x00030004);
  EXPECT_TRUE(
      start("struct = 's'\nheader = '" + scratch_ / "a.h'").shows("hca.queue.depth{index=1,index_2=0}", 3));
  big(0, 0xffff0000);
  EXPECT_TRUE(
      start("struct = 'ib_port_cntrs_grp_data_layout'").turns("hca.symbol_error_counter", HWTAP_SATURATED));
}

TEST_F(Mmio, TheExampleReadsAConnectXsTimerAndHealth) {
  store(0x1000, htobe64(0x100000002));
  big(0x1010, 0x07000009);
  std::string example = contents(SOURCE_DIR "/examples/mlx5-health.toml");
  const std::size_t start = example.find("\"/sys/bus") + 1;
  example.replace(start, example.find('"', start) - start, path_);
  RunningEngine engine({"--sources", "mmio"}, example);
  EXPECT_TRUE(engine.shows("cx.internal_timer", 4294967298));
  EXPECT_TRUE(engine.shows("cx.health_counter", 9));
  EXPECT_TRUE(engine.shows("cx.health_syndrome", 7));
}

TEST_F(Mmio, RegistersStayOutOfAPublicSegmentUnlessAsked) {
  const Words options{"--sources", "mmio", "--readers", "everyone"};
  EXPECT_TRUE(RunningEngine(options, section(kArbel)).reader().list("hca.*").empty());
  EXPECT_FALSE(RunningEngine(options, section(kArbel + "public = true")).reader().list("hca.*").empty());
}

TEST_F(Mmio, TablesLeaveThePinnedThreadToRegistersThatComeLater) {
  for (const std::string& config : {section(kArbel + "period = '5us'"),
                                    "period = '5us'\n[source.cpu]\nperiod = '100ms'\n" + section(kArbel)}) {
    std::filesystem::rename(path_, scratch_ / "away");
    RunningEngine engine({"--sources", "cpu,mmio"}, config);
    std::filesystem::rename(scratch_ / "away", path_);
    EXPECT_TRUE(engine.shows("engine.lane{group=hca}", 2));
    EXPECT_TRUE(eventually([&] { return engine.value("engine.lane{group=cpu}") > 2; }));
  }
}

TEST_F(Mmio, RegistersThatAreLeftOutTakeThePinnedThreadFromNoTable) {
  RunningEngine engine({"--sources", "cpu,mmio", "--readers", "everyone"},
                       section(kArbel + "period = '5us'"));
  EXPECT_TRUE(engine.shows("engine.lane{group=cpu}", 2));
}

TEST_F(Mmio, ASpinningSamplerMakesNoSystemCall) {
  if (SANITIZED) GTEST_SKIP() << "a sanitizer makes calls of its own";
  RunningEngine engine({}, "wait = 'spin'\n" + section(kArbel + "period = '1us'"));
  ASSERT_TRUE(engine.shows("engine.lane{group=hca}", 2));
  std::string sampler;
  for (const auto& thread :
       std::filesystem::directory_iterator("/proc/" + std::to_string(engine.process().pid()) + "/task")) {
    if (contents(thread.path() / "comm") == "hwtap-sampler\n") sampler = thread.path().filename();
  }
  const std::uint64_t before = engine.read("hca.sqpc_miss_cnt").sequence;
  const Outcome traced = run({"timeout", "-sINT", "1", "strace", "-o", scratch_ / "calls", "-p", sampler});
  if (traced.err.find("attached") == std::string::npos)
    GTEST_SKIP() << "this user may not trace: " << traced.err;
  EXPECT_GT(engine.next("hca.sqpc_miss_cnt").sequence, before);
  EXPECT_EQ(contents(scratch_ / "calls"), "");
}

TEST_F(Mmio, MistakesAreRefusedWithTheirSizes) {
  EXPECT_TRUE(refused(refusal(kArbel + "offset = 0x2002"), 2, {"0x2002", "aligned to 4 bytes"}));
  EXPECT_TRUE(refused(refusal("registers = [{name = 'n', offset = 4, bits = 64, access = 64}]"), 2,
                      {"aligned to 8 bytes"}));
  EXPECT_TRUE(refused(refusal(kArbel + "offset = 0x3f80"), 2, {"256 bytes at offset 0x3f80", "16384 bytes"}));
  EXPECT_TRUE(
      refused(refusal("registers = [{name = 'n', offset = 0, bits = 60, shift = 8}]"), 2, {"bit 68"}));
  EXPECT_TRUE(refused(refusal("registers = [{name = 'n', ofset = 0}]"), 2, {"line 4", "'offset'"}));
  EXPECT_TRUE(refused(refusal("registers = [{name = 'a', offset = 4, clear_on_read = true}, {name = 'b', "
                              "offset = 0, bits = 64}]"),
                      2, {"would clear"}));
  EXPECT_TRUE(refused(refusal("struct = 'ppcnt'"), 2, {"line 4", "mlx5_ifc_ppcnt_reg_bits"}));
  EXPECT_TRUE(refused(refusal(""), 2, {"nothing to read"}));
  path_ = "/dev/null";
  EXPECT_TRUE(refused(refusal(kArbel), 1, {"cannot map '/dev/null'"}));
}

}  // namespace
}  // namespace hwtap::test

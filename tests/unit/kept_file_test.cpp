#include "engine/access/kept_file.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <algorithm>
#include <fstream>

#include "engine/access/io_uring_reader.hpp"
#include "engine/probe/text_table.hpp"
#include "shm/clock.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::engine {
namespace {

using shm::Cause;

// The parameter is whether the calls go through io_uring.
class KeptFiles : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    if (GetParam()) ring_ = IoUringReader::create({&cpus, 1});
    if (GetParam() && !ring_) GTEST_SKIP() << "io_uring is not allowed here";
  }

  // Each call is an hour after the last, which is past any back-off.
  Cause read(KeptFile& file) {
    now_ns_ += 3'600'000'000'000;
    if (!ring_) file.read(now_ns_);
    if (ring_) file.begin(now_ns_);
    while (!file.done()) {
      ring_->queue(file.request(), &file);
      std::optional<IoUringReader::Completion> completion;
      for (; !completion; completion = ring_->next_completion()) ring_->wait(monotonic_ns() + 1'000'000'000);
      file.complete(completion->result);
    }
    return file.cause();
  }

  test::Scratch scratch_;

 private:
  std::unique_ptr<IoUringReader> ring_;
  std::int64_t now_ns_ = 0;
};

INSTANTIATE_TEST_SUITE_P(Ways, KeptFiles, testing::Bool(),
                         [](const auto& way) { return way.param ? "io_uring" : "direct"; });

TEST_P(KeptFiles, ReadAKernelTableOfManyPagesToItsEnd) {
  KeptFile file("/proc/zoneinfo");
  const auto lines = std::ranges::count(test::contents(file.path()), '\n');
  for (int round = 0; round < 2; ++round) {
    ASSERT_EQ(read(file), Cause::ok);
    EXPECT_EQ(std::ranges::count(file.text(), '\n'), lines);
  }
}

TEST_P(KeptFiles, ReadAFileOfOneRecordWhole) {
  for (const char* path : {"/proc/meminfo", "/proc/stat"}) {
    KeptFile file(path, {.pieces = FileRules::Pieces::record});
    for (int round = 0; round < 2; ++round) {
      ASSERT_EQ(read(file), Cause::ok);
      EXPECT_EQ(std::ranges::count(file.text(), '\n'), std::ranges::count(test::contents(path), '\n'))
          << path;
    }
  }
}

// A disk and all its partitions are one record of /proc/diskstats. A mapping with a long path stands in for
// that.
TEST_P(KeptFiles, ReadATablePastAShortReadThatALongRecordCaused) {
  struct AnyTable : TextTable {
    using TextTable::TextTable;
    std::optional<RowPlan> plan_row(const std::string& /*key*/, std::string_view /*numbers*/) override {
      return {};
    }
  };
  std::string name;
  for (int level = 0; level < 16; ++level) name += std::string(248, 'd') + '/';
  const Descriptor mapped(open(scratch_.write(name + "file", "x").c_str(), O_RDONLY | O_CLOEXEC));
  // Below the program, so that the file begins with a short record, and the long one does not fit beside it.
  std::vector<void*> mappings;
  for (const std::uintptr_t address : {0x100000, 0x200000}) {
    const int flags = mappings.empty() ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_PRIVATE;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    mappings.push_back(mmap(reinterpret_cast<void*>(address), 1, PROT_READ, flags, mapped.get(), 0));
  }
  AnyTable table("/proc/self/maps");
  for (int round = 0; round < 2; ++round) {
    ASSERT_EQ(read(*table.file(0)), Cause::ok);
    EXPECT_NE(table.file(0)->text().find("[stack]"), std::string_view::npos);
  }
  for (void* mapping : mappings) munmap(mapping, 1);
}

TEST_P(KeptFiles, FollowARewriteAReplacementAndARemoval) {
  KeptFile file(scratch_.write("a", "first\n"));
  ASSERT_EQ(read(file), Cause::ok);
  std::ofstream(file.path()) << "2";
  read(file);
  EXPECT_EQ(file.text(), "2");
  scratch_.write("a", std::string(10'000, '3'));
  read(file);
  EXPECT_EQ(file.text(), std::string(10'000, '3'));
  scratch_.remove("a");
  EXPECT_EQ(read(file), Cause::missing);
  EXPECT_EQ(file.text(), "");
  scratch_.write("a", "4");
  read(file);
  EXPECT_EQ(file.text(), "4");
}

TEST_P(KeptFiles, TakeTheirLimitAndRefuseOneByteMore) {
  KeptFile file(scratch_.write("a", std::string(1000, '1')), {.limit_bytes = 1000});
  EXPECT_EQ(read(file), Cause::ok);
  scratch_.write("a", std::string(1001, '1'));
  EXPECT_EQ(read(file), Cause::too_large);
}

TEST_P(KeptFiles, OpenNothingButRegularFiles) {
  mkfifo((scratch_ / "fifo").c_str(), 0600);
  for (const std::string& path : {scratch_ / "fifo", scratch_.path(), std::string("/dev/zero")}) {
    KeptFile file(path);
    EXPECT_EQ(read(file), Cause::failed) << path;
  }
}

TEST_P(KeptFiles, HideWhatOthersMayNotRead) {
  KeptFile file(scratch_.write("a", "1"), {.world_readable_only = true});
  EXPECT_EQ(read(file), Cause::ok);
  chmod(file.path().c_str(), 0400);
  EXPECT_EQ(read(file), Cause::hidden);
  EXPECT_EQ(file.text(), "");
}

TEST(KeptFile, WaitsBeforeItTriesAFailedPathAgain) {
  const test::Scratch scratch;
  KeptFile file(scratch / "a");
  file.read(1);
  scratch.write("a", "1");
  file.read(2);
  EXPECT_EQ(file.cause(), Cause::missing);
  file.read(1'000'000'001);
  EXPECT_EQ(file.cause(), Cause::ok);
}

}  // namespace
}  // namespace hwtap::engine

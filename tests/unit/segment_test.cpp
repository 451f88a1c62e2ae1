#include <gtest/gtest.h>
#include <sys/stat.h>

#include <hwtap/hwtap.hpp>
#include <random>
#include <sstream>

#include "tests/support/process.hpp"
#include "tests/support/scratch.hpp"
#include "tests/support/written_segment.hpp"

namespace hwtap::test {
namespace {

hwtap_status status_of_open(const std::string& path) {
  hwtap_reader* reader = nullptr;
  const hwtap_status status = hwtap_open(path.c_str(), &reader);
  hwtap_close(reader);
  return status;
}

class Segment : public testing::Test {
 protected:
  Segment() {
    const WrittenSegment segment(scratch_ / "segment");
    segment.publish_all(1, 11);
    bytes_ = contents(scratch_ / "segment");
  }

  template <class T>
  T at(std::uint64_t offset) const {
    T value{};
    bytes_.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
    return value;
  }

  Scratch scratch_{"/dev/shm"};
  std::string bytes_;
};

// Every number here is from docs/segment.md, and none from the code.
TEST_F(Segment, CanBeReadFromItsSpecificationAlone) {
  using u32 = std::uint32_t;
  using u64 = std::uint64_t;
  EXPECT_EQ(bytes_.substr(0, 8), "HWTAPSEG");
  EXPECT_EQ(at<u32>(12), 1U);
  EXPECT_EQ(at<std::int64_t>(256), INT64_MAX);
  EXPECT_EQ(at<u32>(at<u64>(24)), 3U);
  const u64 group = at<u64>(24) + at<u64>(at<u64>(24) + 8);
  EXPECT_EQ(at<u32>(group), 2U);
  EXPECT_EQ(group + at<u64>(group + 8), at<u64>(128));
  EXPECT_STREQ(&bytes_[group + at<u32>(group + 16)], "g");
  EXPECT_EQ(at<u32>(group + 20), 2U);
  EXPECT_EQ(at<u64>(group + 32), 1'000'000U);

  const u64 second = group + at<u32>(group + 24) + at<u32>(group + 28);
  EXPECT_EQ(at<double>(second), 0.5);
  EXPECT_STREQ(&bytes_[group + at<u32>(second + 8)], "t.b");
  EXPECT_EQ(bytes_.substr(group + at<u32>(second + 20), 3), std::string("x\0001", 3));
  EXPECT_EQ(at<std::uint16_t>(second + 32), 1);
  EXPECT_EQ(at<std::uint8_t>(second + 34), 1);
  EXPECT_EQ(at<std::uint8_t>(second + 35), 1);

  const u64 ring = group + at<u64>(group + 40);
  ASSERT_EQ(at<u64>(ring), 11U);
  const u64 slot = ring + 128 + u64{11} % at<u32>(group + 48) * at<u32>(group + 52);
  EXPECT_EQ(at<u64>(slot), 22U);
  EXPECT_EQ(at<u64>(slot + 8), 1100U);
  EXPECT_EQ(at<u64>(slot + 16), 1110U);
  EXPECT_EQ(at<std::uint8_t>(slot + 33), 0);
  EXPECT_EQ(at<std::int64_t>(slot + 48), -11);
}

TEST_F(Segment, WhatIsNotOneIsRefused) {
  mkfifo((scratch_ / "fifo").c_str(), 0600);
  EXPECT_EQ(status_of_open(scratch_ / "absent"), HWTAP_ERROR_NO_ENGINE);
  EXPECT_EQ(status_of_open(scratch_ / "fifo"), HWTAP_ERROR_FORMAT);
  EXPECT_EQ(status_of_open(scratch_.write("empty", "")), HWTAP_ERROR_FORMAT);
  EXPECT_EQ(status_of_open(scratch_.write("short", bytes_.substr(0, 500))), HWTAP_ERROR_FORMAT);
  EXPECT_EQ(status_of_open(scratch_.write("whole", bytes_)), HWTAP_OK);
  bytes_[12] = 2;
  EXPECT_EQ(status_of_open(scratch_.write("newer", bytes_)), HWTAP_ERROR_FORMAT);
}

TEST_F(Segment, RandomDamageIsRefusedOrReadWithinBounds) {
  std::mt19937 random(5);
  int refusals = 0;
  for (int round = 0; round < 1500; ++round) {
    std::string damaged = bytes_;
    for (int i = 0; i < 4; ++i) damaged[8 + random() % (damaged.size() - 8)] = static_cast<char>(random());
    try {
      const Reader reader(scratch_.write("damaged", damaged));
      Samples samples;
      for (const Metric metric : reader.list()) {
        std::uint64_t cursor = 0;
        EXPECT_GE(reader.read(metric).status, HWTAP_OK);
        EXPECT_GE(reader.read_since({metric}, cursor, samples, 16), HWTAP_OK);
        EXPECT_GE(reader.read_around({metric}, 700, samples), HWTAP_OK);
      }
    } catch (const Error& error) {
      EXPECT_EQ(error.status(), HWTAP_ERROR_FORMAT) << error.what();
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 0);
}

std::pair<long, long> whole_and_torn(const char* program) {
  const Outcome outcome = run({program});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  std::pair<long, long> counts{-1, -1};
  std::istringstream(outcome.out) >> counts.first >> counts.second;
  return counts;
}

TEST(Ring, SeveralReaderProcessesFindNoTornSample) {
  const auto [whole, torn] = whole_and_torn(TEAR_RACE);
  EXPECT_GE(whole, 100);
  EXPECT_EQ(torn, 0);
}

TEST(Ring, TheSameReadersFindOneWithTheSequenceCheckTakenOut) {
  EXPECT_GT(whole_and_torn(TEAR_RACE_UNCHECKED).second, 0);
}

}  // namespace
}  // namespace hwtap::test

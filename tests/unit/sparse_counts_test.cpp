#include "engine/decode/sparse_counts.hpp"

#include <gtest/gtest.h>

#include <iomanip>
#include <numeric>
#include <random>
#include <sstream>

namespace hwtap::engine {
namespace {

std::vector<unsigned> first_cpus(std::size_t count) {
  std::vector<unsigned> cpus(count);
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

std::string zero_columns(int count) {
  std::string text;
  for (int column = 0; column < count; ++column) text += "          0";
  return text;
}

TEST(SparseCounts, AreThoseThatWerePrintedAndAreNotZero) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<unsigned> cpus;
    std::vector<CpuCount> printed;
    std::ostringstream row;
    const std::uint64_t one_in = 1 + random() % 40;
    const std::uint64_t end = 1 + random() % 100;
    for (unsigned cpu = 0; cpu < end; cpu += random() % 2 == 0 ? 1U : 2U) {
      const std::uint64_t count = random() % one_in == 0 ? random() >> (1 + random() % 63) : 0;
      row << ' ' << std::setw(round % 4 == 0 ? 1 : 10) << count;
      cpus.push_back(cpu);
      if (count != 0) printed.push_back({cpu, count});
    }
    const std::string name = round % 2 == 0 ? "  IO-APIC 2-edge timer" : "";
    const std::string whole = row.str() + name;
    std::string_view text = whole;
    std::vector<CpuCount> counts{{9, 9}};
    ASSERT_TRUE(take_sparse_counts(text, cpus, counts)) << whole;
    ASSERT_EQ(counts, printed) << whole;
    ASSERT_EQ(text, name);
  }
}

TEST(SparseCounts, ARunOfZerosEndsWithTheColumnsAndWithAWholeWord) {
  std::vector<CpuCount> counts;
  const std::string too_many = zero_columns(16) + " name";
  std::string_view text = too_many;
  EXPECT_TRUE(take_sparse_counts(text, first_cpus(15), counts));
  EXPECT_EQ(text, "          0 name");

  const std::string with_a_leading_zero = zero_columns(8) + "7 name";
  EXPECT_TRUE(take_sparse_counts(text = with_a_leading_zero, first_cpus(8), counts));
  EXPECT_EQ(counts, (std::vector<CpuCount>{{7, 7}}));
}

TEST(SparseCounts, AMissingOrImpossibleCountIsRefused) {
  for (const char* last : {"", " name", " 12x", " -1", " 9223372036854775808", " 18446744073709551616"}) {
    const std::string whole = zero_columns(15) + last;
    std::string_view text = whole;
    std::vector<CpuCount> counts;
    EXPECT_FALSE(take_sparse_counts(text, first_cpus(16), counts)) << last;
  }
}

}  // namespace
}  // namespace hwtap::engine

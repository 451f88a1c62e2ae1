#include "engine/decode/numbers.hpp"

#include <gtest/gtest.h>

#include <random>
#include <regex>

#include "base/error.hpp"
#include "base/quantity.hpp"
#include "engine/decode/cpu_list.hpp"
#include "engine/decode/names.hpp"
#include "engine/decode/table_layout_cache.hpp"

namespace hwtap::engine {
namespace {

using namespace std::literals;
using shm::Cause;

TEST(Numbers, AreReadHoweverTheFileEnds) {
  for (const auto text :
       {"42"sv, "42\n"sv, "42\r\n"sv, " +42 \n\n"sv, "42\n\0"sv, "0x2A"sv, "042"sv, "42.00"sv}) {
    EXPECT_EQ(parse_number(text), Reading{42}) << text;
  }
}

TEST(Numbers, NothingElseBecomesOne) {
  for (const char* text : {"abc", "12abc", "1 2", "1\n2", "-", "--1", "0x", "0x-1", "1.", ".5", "1e3",
                           "1,000", "N/A (no PMA)", "nan", "1.2.3"}) {
    EXPECT_EQ(parse_number(text, {.is_signed = true}).cause, Cause::garbled) << text;
  }
  EXPECT_EQ(parse_number("\n").cause, Cause::empty);
  EXPECT_EQ(parse_number("max\n").cause, Cause::unset);
  EXPECT_EQ(parse_number("1.5").cause, Cause::fractional);
}

TEST(Numbers, UseAllSixtyFourBitsAndNoMore) {
  EXPECT_EQ(parse_number("18446744073709551615"), Reading{UINT64_MAX});
  EXPECT_EQ(parse_number("-9223372036854775808", {.is_signed = true}), Reading{1ULL << 63});
  EXPECT_EQ(parse_number("18446744073709551616").cause, Cause::out_of_range);
  EXPECT_EQ(parse_number("9223372036854775808", {.is_signed = true}).cause, Cause::out_of_range);
  EXPECT_EQ(parse_number("-1").cause, Cause::out_of_range);
  EXPECT_EQ(parse_number("1844674407370955162", {.decimals = 1}).cause, Cause::out_of_range);
  std::string_view row = "18446744073709551616 7";
  EXPECT_EQ(take_unsigned(row).cause, Cause::out_of_range);
  EXPECT_EQ(take_unsigned(row), Reading{7});
}

TEST(Numbers, KeepDecimalsExactly) {
  EXPECT_EQ(parse_number("0.07", {.decimals = 2}), Reading{7});
  EXPECT_EQ(parse_number("-1.5", {.is_signed = true, .decimals = 3}),
            Reading{static_cast<std::uint64_t>(-1500)});
}

TEST(Numbers, RandomRowsComeBackAsWritten) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::vector<std::uint64_t> numbers(random() % 20);
    std::string row;
    for (std::uint64_t& number : numbers) {
      number = random() >> random() % 64;
      row += std::string(1 + random() % 9, random() % 8 == 0 ? '\t' : ' ') + std::to_string(number);
    }
    std::string_view rest = row;
    for (const std::uint64_t number : numbers) ASSERT_EQ(take_unsigned(rest), Reading{number}) << row;
    ASSERT_EQ(take_unsigned(rest).cause, Cause::empty);
  }
}

TEST(TableLayoutCache, MatchesOnlyTextWhoseNumbersItReadsRight) {
  TableLayoutCache cache;
  cache.add_text("MemAvailable:");
  cache.add_numbers(1);
  cache.add_text(" kB\nintr ");
  cache.add_numbers(2);
  cache.skip_to_newline();
  cache.add_text("\n");
  const std::regex shape("MemAvailable: *([0-9]+) kB\nintr  *([0-9]+) +([0-9]+)( [^\n]*)?\n");
  std::mt19937 random(6);
  int matches = 0;
  const std::string first = "MemAvailable:  123 kB\nintr 45  678 9 10\n";
  std::string last = first;
  for (int round = 0; round < 20000; ++round) {
    ASSERT_TRUE(cache.match(last));
    // Most changes keep the length, and are made to the text that matched last.
    std::string text = round % 50 == 0 ? first : last;
    for (int changes = 1 + round % 3; changes > 0; --changes) {
      const std::size_t length = random() % 3;
      text.replace(random() % text.size(), length, round % 4 == 0 ? random() % 3 : length,
                   "  \n0199x-"[random() % 9]);
    }
    const std::vector<char> exact_size(text.begin(), text.end());
    const bool matched = cache.match({exact_size.data(), exact_size.size()});
    std::smatch parts;
    ASSERT_EQ(matched, std::regex_match(text, parts, shape)) << text;
    for (std::size_t i = 0; matched && i < 3; ++i)
      ASSERT_EQ(cache.numbers()[i], std::stoull(parts[i + 1])) << text;
    matches += matched ? 1 : 0;
    if (matched) last = text;
  }
  EXPECT_GT(matches, 1000);
  EXPECT_FALSE(cache.match("MemAvailable: 18446744073709551616 kB\nintr 1 2\n"));
}

TEST(Names, AreSanitizedAndRepeatsNumbered) {
  UniqueNames names;
  EXPECT_EQ(names.for_text("Active(anon)"), "Active_anon_");
  EXPECT_EQ(names.for_text("Active[anon]"), "Active_anon__2");
  EXPECT_EQ(names.for_text("Active(anon)"), "Active_anon_");
  EXPECT_EQ(names.next("Active_anon__2"), "Active_anon__2_2");
}

TEST(CpuLists, TakeRangesAndSkipWhatIsNoCpu) {
  EXPECT_EQ(parse_cpu_list("1,3-5,9\n"), (std::set<unsigned>{1, 3, 4, 5, 9}));
  EXPECT_TRUE(parse_cpu_list("(null),,0-99999999999").empty());
}

TEST(Durations, AreReadAsPeopleTypeThem) {
  for (const char* text :
       {"10ms", "10 ms", " 10 MS ", "0.01s", "10000us", "10000\u00b5s", "1e7ns", "10 milliseconds"}) {
    EXPECT_EQ(parse_duration(text), 10ms) << text;
  }
  for (const char* text : {"10", "", "ms", "0ms", "-1s", "nans", "infs", "10 m s", "1,5s", "1e30h"}) {
    EXPECT_THROW(parse_duration(text), UsageError) << text;
  }
  EXPECT_EQ(parse_size("1.5 MiB"), 1572864U);
}

}  // namespace
}  // namespace hwtap::engine

#include "engine/sampling/counter.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace hwtap::engine {
namespace {

using Rule = Wrap::Rule;
using Readings = std::vector<std::uint64_t>;

Readings widened(Wrap wrap, Readings readings) {
  Counter counter(wrap);
  for (std::uint64_t& reading : readings) reading = counter.advance({reading}).raw;
  return readings;
}

TEST(Counter, StartsAtTheKernelsValueAndAResetAddsNothing) {
  EXPECT_EQ(widened({}, {1000, 1500, 20, 50}), (Readings{1000, 1500, 1500, 1530}));
}

TEST(Counter, ASmallStepBackIsNotCountedTwice) {
  EXPECT_EQ(widened({}, {1000, 998, 999, 1005}), (Readings{1000, 1000, 1000, 1005}));
  EXPECT_EQ(widened({Rule::never}, {1000, 5, 1005}), (Readings{1000, 1000, 1005}));
}

TEST(Counter, WrapsAtAModulusThatIsNoPowerOfTwo) {
  EXPECT_EQ(widened({Rule::plausibly, 262143328850}, {262143328000, 150}),
            (Readings{262143328000, 262143329000}));
}

TEST(Counter, AFallThatWouldBeMostOfATurnIsAReset) {
  const Wrap wrap = Wrap::at_bits(Rule::plausibly, 32);
  EXPECT_EQ(widened(wrap, {1'000'000, 7, 9}), (Readings{1'000'000, 1'000'000, 1'000'002}));
  EXPECT_EQ(widened(wrap, {5'000'000'000, 7}), (Readings{5'000'000'000, 5'000'000'000}));
}

TEST(Counter, AForgottenBaselineAddsNothing) {
  Counter counter({});
  counter.advance({100});
  counter.forget();
  EXPECT_EQ(counter.advance({5000}).raw, 100U);
  EXPECT_EQ(counter.advance({5001}).raw, 101U);
}

TEST(Counter, AfterSamplesWithNoValueOnlyAShortStepIsAWrap) {
  for (const auto& [last, total] : {std::pair{250U, 260U}, {200U, 200U}}) {
    Counter counter(Wrap::at_bits(Rule::always, 8));
    counter.advance({last});
    counter.interrupt();
    EXPECT_EQ(counter.advance({4}).raw, total);
    EXPECT_EQ(counter.advance({256}).cause, Cause::out_of_range);
  }
}

TEST(Counter, SaturatesRatherThanFalls) {
  Counter counter(Wrap::at_bits(Rule::always, 64));
  counter.advance({UINT64_MAX - 1});
  EXPECT_EQ(counter.advance({5}), (Reading{UINT64_MAX, Cause::saturated}));
}

TEST(Counter, FollowsATrueTotalAtAnyWidth) {
  std::mt19937_64 random(2);
  for (int bits = 1; bits <= 52; ++bits) {
    const std::uint64_t modulus = std::uint64_t{1} << bits;
    Counter counter(Wrap::at_bits(Rule::always, bits));
    std::uint64_t total = 0;
    for (int step = 0; step < 1000; ++step) {
      total += random() % modulus;
      ASSERT_EQ(counter.advance({total % modulus}).raw, total) << bits;
    }
  }
}

TEST(Counter, NeverFallsWhateverItReads) {
  std::mt19937_64 random(3);
  for (const Rule rule :
       {Rule::never, Rule::never, Rule::plausibly, Rule::always, Rule::never, Rule::cleared}) {
    Readings readings(5000);
    for (std::uint64_t& reading : readings) reading = random() >> (32 + random() % 32);
    EXPECT_TRUE(std::ranges::is_sorted(widened(Wrap::at_bits(rule, 32), readings)));
  }
}

TEST(Counters, ANewBaselineAddsNothingEvenToATotalOfZero) {
  Counter counter({Wrap::Rule::never});
  EXPECT_EQ(counter.advance({0}).raw, 0);
  counter.forget();
  EXPECT_EQ(counter.advance({500}).raw, 0);
  EXPECT_EQ(counter.advance({507}).raw, 7);
}

}  // namespace
}  // namespace hwtap::engine

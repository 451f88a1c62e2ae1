// The counter rule, on readings that the test chooses.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "tests/support/judged_counter.hpp"

namespace hwtap::test {
namespace {

using engine::kMayWrap32;
using engine::kSumOf32;
using engine::Wrap;
using Rule = Wrap::Rule;
using Readings = std::vector<std::uint64_t>;

// In place of a total.
constexpr std::uint64_t kDoubted = UINT64_MAX - 1;
constexpr std::uint64_t kLost = UINT64_MAX - 2;

constexpr std::uint64_t kTurn = std::uint64_t{1} << 32;

Readings totals(JudgedCounter& counter, Readings readings) {
  for (std::uint64_t& reading : readings) {
    const engine::Reading total = counter.read(reading);
    reading = total.cause == shm::Cause::doubted ? kDoubted
              : total.cause == shm::Cause::gap   ? kLost
                                                 : total.raw;
  }
  return readings;
}

Readings totals(Wrap wrap, Readings readings) {
  JudgedCounter counter(wrap);
  return totals(counter, std::move(readings));
}

// Twenty steps that end at `last`.
void pace(JudgedCounter& counter, std::uint64_t last, std::uint64_t step) {
  for (std::uint64_t left = 20; left-- > 0;) counter.read(last - left * step);
}

TEST(Counter, StartsAtTheKernelsValueAndSaysThatAResetLostCounts) {
  EXPECT_EQ(totals({}, {1000, 1500, 20, 50, 60}), (Readings{1000, 1500, kDoubted, kLost, 1540}));
}

TEST(Counter, ATimesJitterIsHeldAndNoStepBackIsCountedTwice) {
  JudgedCounter time({}, "seconds");
  EXPECT_EQ(totals(time, {1000, 998, 999, 1005}), (Readings{1000, 1000, 1000, 1005}));
  EXPECT_EQ(totals({}, {1000, 998, 1005}), (Readings{1000, kDoubted, 1005}));
}

TEST(Counter, ErrorsThatMayBeNewAreNeverPassedOverInSilence) {
  JudgedCounter errors({});
  errors.read(3);
  totals(errors, Readings(20, 0));
  EXPECT_EQ(totals(errors, {3, 4}), (Readings{kLost, 4}));
}

TEST(Counter, AHoldEndsOnceTheCounterGoesOnBelowItsMark) {
  JudgedCounter counter({}, "seconds");
  totals(counter, {1000, 980});
  EXPECT_THAT(totals(counter, Readings(100, 980)), testing::Each(1000));
  EXPECT_EQ(totals(counter, {981, 982}), (Readings{kLost, 1002}));
}

TEST(Counter, TheClimbBackFromZerosAddsNothing) {
  const std::uint64_t high = 5'000'000'000'000;
  EXPECT_EQ(totals(kMayWrap32, {high, 0, 0, high + 30}), (Readings{high, kDoubted, kDoubted, high + 30}));
  EXPECT_EQ(totals(kMayWrap32, {4'200'000'000, 0, 4'200'000'009}),
            (Readings{4'200'000'000, kDoubted, 4'200'000'009}));
}

TEST(Counter, AClimbBackInStagesAddsNothing) {
  const std::uint64_t high = 800'000'000'000;
  for (const std::uint64_t stages : {2, 3, 8}) {
    for (const int samples : {1, 3, 15}) {
      JudgedCounter counter(kMayWrap32);
      pace(counter, high, 100);
      for (std::uint64_t stage = 0; stage < stages; ++stage)
        totals(counter, Readings(samples, high / stages * stage));
      EXPECT_EQ(totals(counter, {high + 100, high + 200, high + 300}).back(), high + 300)
          << stages << " stages of " << samples;
    }
  }
}

TEST(Counter, AnErrorCodeInThirtyTwoBitsIsNoCountOfEvents) {
  for (const std::uint64_t code : {kTurn - 1, kTurn - EIO}) {
    JudgedCounter errors(kMayWrap32, "");
    EXPECT_EQ(totals(errors, {5, code, code, 5, 6}), (Readings{5, kDoubted, kDoubted, 5, 6}));
    // One that counts its way there is believed.
    JudgedCounter events({}, "");
    EXPECT_EQ(totals(events, {code - 9, code}), (Readings{code - 9, code}));
  }
}

TEST(Counter, AResetNearTheTopIsNoWrapIfThatWouldBeOutOfCharacter) {
  // At 100 W, where a wrap would mean 20 kW.
  JudgedCounter energy({Rule::plausibly, 262'143'328'850, 2e9});
  pace(energy, 260'000'000'000, 10'000'000);
  EXPECT_EQ(totals(energy, {10'000'000, 20'000'000}), (Readings{kDoubted, kLost}));

  JudgedCounter idle(kMayWrap32);
  totals(idle, Readings(15, 4'000'000'000));
  EXPECT_EQ(totals(idle, Readings(5, 3)).back(), 4'000'000'000);
}

TEST(Counter, ZerosThatOutlastTheDoubtStillAddNothing) {
  JudgedCounter counter({});
  counter.read(7'000'000);
  EXPECT_EQ(totals(counter, Readings(100, 0)).back(), 7'000'000);
  EXPECT_EQ(totals(counter, {7'000'500, 7'000'501}), (Readings{kDoubted, 7'000'501}));
}

TEST(Counter, AGlitchThatKeepsCountingIsNotCountedTwice) {
  EXPECT_EQ(totals({}, {9000, 9010, 5020, 5030, 5040, 9050, 9060}),
            (Readings{9000, 9010, kDoubted, kLost, 9030, kDoubted, 9060}));
}

TEST(Counter, ABurstAfterAResetIsNoReturnToTheOldLine) {
  EXPECT_EQ(totals({}, {100, 101, 0, 1, 2, 5002}), (Readings{100, 101, kDoubted, kLost, 103, 5103}));
}

TEST(Counter, AnImpossibleRiseIsNoValueUntilItGoesOn) {
  const Wrap ticks = Wrap().at_most(100);
  EXPECT_EQ(totals(ticks, {500, 510, 83'000'000, 83'000'000, 540}),
            (Readings{500, 510, kDoubted, kDoubted, 540}));
  EXPECT_EQ(totals(ticks, {500, 510, 900, 910, 920}), (Readings{500, 510, kDoubted, kLost, 530}));
  EXPECT_EQ(totals({}, {5, UINT64_MAX, 6}), (Readings{5, kDoubted, 6}));
}

TEST(Counter, WithNoBoundAnyRiseCountsUntilItHasAPace) {
  const std::uint64_t leap = std::uint64_t{1} << 60;
  JudgedCounter counter(Wrap().at_most(std::numeric_limits<double>::infinity()));
  EXPECT_EQ(totals(counter, {1, UINT64_MAX, 2, leap}), (Readings{1, kDoubted, 2, leap}));
  JudgedCounter steady(Wrap().at_most(std::numeric_limits<double>::infinity()));
  pace(steady, 1000, 10);
  EXPECT_EQ(totals(steady, {leap, 1020}), (Readings{kDoubted, 1020}));
}

TEST(Counter, ALumpMayHoldAllTheTimeSinceTheLastChange) {
  JudgedCounter counter(Wrap().at_most(100));
  totals(counter, {500, 510});
  totals(counter, Readings(600, 510));
  EXPECT_EQ(totals(counter, {6510}), Readings{6510});
}

TEST(Counter, WrapsAtAModulusThatIsNoPowerOfTwo) {
  EXPECT_EQ(totals({Rule::plausibly, 262143328850}, {262143328000, 150}),
            (Readings{262143328000, 262143329000}));
}

TEST(Counter, AFallIsAWrapOnlyAtAPossibleRate) {
  const Wrap gigabit = kMayWrap32.at_most(125e6);
  EXPECT_EQ(totals(gigabit, {kTurn - 10'000'000, 7}).back(), kTurn + 7);
  EXPECT_EQ(totals(gigabit, {3'000'000'000, 7}).back(), kDoubted);
  EXPECT_EQ(totals(kMayWrap32.at_most(12.5e9), {3'000'000'000, 7}).back(), kTurn + 7);
  EXPECT_EQ(totals(kMayWrap32, {1'000'000, 7}).back(), kDoubted);
}

TEST(Counter, WithNoBoundItsPaceTellsAResetFromAWrap) {
  for (const Wrap wrap : {kMayWrap32, Wrap::at_bits(Rule::always, 32)}) {
    JudgedCounter slow(wrap);
    pace(slow, 3'900'000'000, 100);
    EXPECT_EQ(totals(slow, {7}), Readings{kDoubted});
    JudgedCounter fast(wrap);
    pace(fast, 3'900'000'000, 150'000'000);
    EXPECT_EQ(totals(fast, {7}), Readings{kTurn + 7});
  }
}

TEST(Counter, OneThatWasSeenPastItsModulusNeverWrapsThere) {
  EXPECT_EQ(totals(kMayWrap32, {kTurn - 10, kTurn + 10, kTurn - 1000, kTurn - 990, kTurn - 980, 5}).back(),
            kDoubted);
}

TEST(Counter, ASumFallsByATurnWhenOneOfItsPartsWraps) {
  const std::uint64_t sum = 200'000'000'000;
  EXPECT_EQ(totals(kSumOf32, {sum, sum + 100 - kTurn, sum + 200 - 3 * kTurn}),
            (Readings{sum, sum + 100, sum + 200}));
  EXPECT_EQ(totals(kSumOf32, {sum, sum - 1'000'000}).back(), kDoubted);
}

TEST(Counter, ANewBaselineAddsNothingAndSaysSo) {
  JudgedCounter counter({});
  counter.read(0);
  counter.rule.forget(counter.line);
  EXPECT_EQ(totals(counter, {500, 507}), (Readings{kLost, 7}));
}

TEST(Counter, AfterSamplesWithNoValueOnlyAShortStepIsAWrap) {
  for (const auto& [last, total] : {std::pair<std::uint64_t, std::uint64_t>{250, 260}, {200, kDoubted}}) {
    JudgedCounter counter(Wrap::at_bits(Rule::always, 8));
    counter.read(last);
    counter.rule.interrupt(counter.line);
    EXPECT_EQ(totals(counter, {4}), Readings{total});
    EXPECT_EQ(counter.read(256).cause, shm::Cause::out_of_range);
  }
}

TEST(Counter, SaturatesRatherThanFalls) {
  JudgedCounter counter(Wrap::at_bits(Rule::always, 64));
  counter.read(UINT64_MAX - 1);
  EXPECT_EQ(counter.read(5), (engine::Reading{UINT64_MAX, shm::Cause::saturated}));
}

TEST(Counter, FollowsATrueTotalAtAnyWidth) {
  std::mt19937_64 random(2);
  for (int bits = 1; bits <= 46; ++bits) {
    const std::uint64_t modulus = std::uint64_t{1} << bits;
    JudgedCounter counter(Wrap::at_bits(Rule::always, bits).at_most(10.0 * static_cast<double>(modulus)));
    std::uint64_t total = 0;
    for (int step = 0; step < 1000; ++step) {
      total += random() % modulus;
      ASSERT_EQ(counter.read(total % modulus).raw, total) << bits;
    }
  }
}

TEST(Counter, ThatWrapsFasterThanADoubtEndsIsCountedAgain) {
  // Its first step is a wrap, so it has no pace yet that could tell this from a reset.
  constexpr std::uint64_t kStep = 1'700'000'000;
  Readings readings(30);
  for (std::size_t i = 0; i < readings.size(); ++i) readings[i] = (kTurn - 1 + i * kStep) % kTurn;
  const Readings seen = totals(kMayWrap32.at_most(1e11), readings);
  const auto lost = std::ranges::find(seen, kLost);
  ASSERT_LT(lost - seen.begin(), 5);
  for (auto total = lost + 2; total != seen.end(); ++total) EXPECT_EQ(total[0] - total[-1], kStep);
}

TEST(Counter, NeverFallsWhateverItReads) {
  std::mt19937_64 random(3);
  for (const Rule rule : {Rule::never, Rule::plausibly, Rule::always, Rule::in_parts, Rule::cleared}) {
    Readings readings(50'000);
    std::uint64_t reading = 0;
    for (std::uint64_t& one : readings)
      one = reading = random() % 4 == 0 ? random() >> (random() % 64) : reading + random() % 9 - 2;
    Readings seen = totals(Wrap::at_bits(rule, 32), readings);
    std::erase_if(seen,
                  [](std::uint64_t total) { return total == 0 || total == kDoubted || total == kLost; });
    EXPECT_GT(seen.size(), 100);
    EXPECT_TRUE(std::ranges::is_sorted(seen));
  }
}

}  // namespace
}  // namespace hwtap::test

// Percentiles against those of the sorted times.
#include "consumers/model/histogram.hpp"

#include <gmock/gmock.h>

#include <random>

#include "consumers/stream/marks/slow_calls.hpp"

namespace hwtap::test {
namespace {

TEST(Histogram, EveryPercentileOfMergedPartsIsWithinOnePercent) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    std::lognormal_distribution<double> spread(seed % 20, 1 + seed % 3);
    std::vector<std::int64_t> times(1 + random() % 3000);
    std::array<model::Histogram, 3> parts;
    for (std::int64_t& time_ns : times)
      parts[random() % parts.size()].add(time_ns = static_cast<std::int64_t>(spread(random)));
    model::Histogram all;
    for (const model::Histogram& part : parts) all.add(part);
    std::ranges::sort(times);
    ASSERT_EQ(all.count, times.size());
    EXPECT_EQ(all.most_ns, times.back());
    for (const std::size_t per_mille : {1, 500, 900, 990, 999, 1000}) {
      const auto exact = static_cast<double>(times[(per_mille * times.size() + 999) / 1000 - 1]);
      EXPECT_NEAR(static_cast<double>(all.quantile_ns(static_cast<double>(per_mille) / 1000)), exact,
                  exact / 100)
          << seed << ' ' << per_mille;
    }
  }
}

TEST(Histogram, PercentilesSayWhenCallsAreMissing) {
  model::Histogram one;
  one.add(5);
  EXPECT_FALSE(percentiles_of(one, 1).estimate);
  EXPECT_TRUE(percentiles_of(one, 2).estimate);
  EXPECT_TRUE(std::isnan(percentiles_of(model::Histogram(), 2).p50));
}

TEST(SlowCalls, APercentileMarksAboutItsShareAndNoneOfASteadyRegion) {
  constexpr auto kRule = shm::MarkRing::SlowRule::over_percentile;
  std::mt19937 random(1);
  std::lognormal_distribution<double> spread(10, 1);
  stream::SlowCalls varied;
  stream::SlowCalls steady;
  int slow = 0;
  for (int i = 0; i < 100'000; ++i) {
    slow += varied.is_slow(kRule, 99.0F, static_cast<std::int64_t>(spread(random)));
    ASSERT_FALSE(steady.is_slow(kRule, 99, 10'000));
  }
  EXPECT_NEAR(slow, 1000, 150);
  EXPECT_TRUE(steady.is_slow(kRule, 99, 10'300));
}

}  // namespace
}  // namespace hwtap::test

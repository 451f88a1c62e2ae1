#include "engine/publish/unit_limits.hpp"

#include <gtest/gtest.h>

#include "engine/probe/configured_field.hpp"

namespace hwtap::engine {
namespace {

shm::Metric gauge_in(const char* unit, double scale, std::uint16_t flags = 0) {
  return {.unit = unit, .scale = scale, .flags = flags};
}

TEST(PossibleRange, RefusesErrorCodesAndNegativesPrintedUnsigned) {
  const RawRange millidegrees = possible_range({gauge_in("celsius", 1e-3, shm::kSigned)});
  EXPECT_TRUE(millidegrees.holds(-44'000));
  EXPECT_TRUE(millidegrees.holds(105'000));
  EXPECT_FALSE(millidegrees.holds(-273'150));
  EXPECT_FALSE(millidegrees.holds(3'892'313'987));
  EXPECT_FALSE(possible_range({gauge_in("watts", 1e-6)}).holds(4'294'967'295'000));
  EXPECT_FALSE(possible_range({gauge_in("bytes", 1024)}).holds(18'446'744'073'708'785'356U));
  EXPECT_TRUE(possible_range({gauge_in("bytes", 1024)}).holds(std::uint64_t{1} << 45));
  EXPECT_FALSE(possible_range({gauge_in("", 1)}).holds(UINT64_MAX));
}

TEST(PossibleRange, IsTheSourcesOwnWhereItGivesOneAndIncludesItsEnds) {
  const RawRange range = possible_range({gauge_in("percent", 100.0 / 255), {}, ValueRange{0, 100}});
  EXPECT_TRUE(range.holds(0));
  EXPECT_TRUE(range.holds(255));
  EXPECT_FALSE(range.holds(256));
  const RawRange mirrored = possible_range({gauge_in("", -1, shm::kSigned), {}, ValueRange{0, 10}});
  EXPECT_TRUE(mirrored.holds(-10));
  EXPECT_FALSE(mirrored.holds(1));
}

TEST(PossibleRange, OfAConfiguredMetricIsNotAMachines) {
  EXPECT_TRUE(possible_range(configured_field(gauge_in("", 1), {})).holds(UINT64_MAX));
  EXPECT_TRUE(possible_range(configured_field(gauge_in("watts", 1), {})).holds(21'000'000));
  EXPECT_FALSE(possible_range(configured_field(gauge_in("bytes", 1), {})).holds(UINT64_MAX));
}

}  // namespace
}  // namespace hwtap::engine

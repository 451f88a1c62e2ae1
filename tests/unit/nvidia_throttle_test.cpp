// Throttling that falls between slow samples. The masks are nvml.h's, and the bits that come out are those of
// gpu.throttle_reasons: 1 power, 4 thermal, 8 external.
#include <gmock/gmock.h>

#include "engine/sources/gpu/nvidia/throttle_history.hpp"

namespace hwtap::engine::nvidia {
namespace {

class NvidiaThrottling : public testing::Test {
 protected:
  enum Total { power, thermal, sw_thermal, hw_thermal, power_brake };

  NvidiaThrottling() {
    times_.fill({7'000'000'000});
    EXPECT_EQ(sample_after(0), 0);
  }

  void add(Total total, std::int64_t milliseconds) { times_.at(total).raw += milliseconds * 1'000'000; }

  std::uint64_t sample_after(std::int64_t milliseconds, std::uint64_t mask = 0) {
    return history_.reasons({mask}, times_, now_ns_ += milliseconds * 1'000'000).raw;
  }

  ThrottleHistory history_;
  ThrottleHistory::Times times_;
  std::int64_t now_ns_ = 1'000'000'000;
};

TEST_F(NvidiaThrottling, EachSpellBetweenTwoSamplesIsShownOnce) {
  for (const auto& [total, bit] :
       {std::pair{power, 1}, {thermal, 4}, {sw_thermal, 4}, {hw_thermal, 4}, {power_brake, 8}}) {
    add(total, 100);
    EXPECT_EQ(sample_after(1000), bit);
    EXPECT_EQ(sample_after(1000), 0);
  }
}

TEST_F(NvidiaThrottling, AShortRunIsShownASteadySpellThatBeganBeforeIt) {
  add(thermal, 200);
  EXPECT_EQ(sample_after(2000), 4);
  add(thermal, 30);
  EXPECT_EQ(sample_after(300), 4);
}

TEST_F(NvidiaThrottling, ALongSpellKeepsItsShareOfTheTime) {
  int shown = 0;
  for (int i = 0; i < 100; ++i) {
    add(thermal, 150);
    add(sw_thermal, 150);
    shown += sample_after(500) == 4;
  }
  EXPECT_NEAR(shown, 30, 1);
}

TEST_F(NvidiaThrottling, TimeThatSamplesSawIsNotShownAgain) {
  for (int i = 0; i < 5; ++i) {
    add(sw_thermal, 500);
    EXPECT_EQ(sample_after(500, 0x20), 4);
  }
  EXPECT_EQ(sample_after(500), 0);
}

TEST_F(NvidiaThrottling, ASampleRightAfterAnotherDoesNotUseUpASpell) {
  add(thermal, 300);
  EXPECT_EQ(sample_after(1), 4);
  EXPECT_EQ(sample_after(500), 4);
  EXPECT_EQ(sample_after(500), 0);
}

TEST_F(NvidiaThrottling, ATraceJunkAResetAndAnIdleCardsCapAreNoThrottling) {
  add(thermal, 5);
  EXPECT_EQ(sample_after(1000), 0);
  add(thermal, 60'000);
  EXPECT_EQ(sample_after(1000), 0);
  times_.at(thermal) = {0};
  EXPECT_EQ(sample_after(1000), 0);
  times_.at(thermal) = {0, shm::Cause::failed};
  EXPECT_EQ(sample_after(1000), 0);
  times_.at(thermal) = {500'000'000};
  EXPECT_EQ(sample_after(1000), 0);
  add(power, 1000);
  EXPECT_EQ(sample_after(1000, 0x1), 0);
}

}  // namespace
}  // namespace hwtap::engine::nvidia

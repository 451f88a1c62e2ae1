// Wraps, glitches, resets and junk, mixed at random into a counter whose true count is known.
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <random>

#include "tests/support/judged_counter.hpp"
#include "tests/support/sandbox.hpp"

namespace hwtap::test {
namespace {

struct CounterShape {
  const char* name;
  engine::Wrap wrap;
  std::uint64_t modulus;  // that it really has, or 0
  std::uint64_t largest_step;
  std::uint64_t first;
};

enum class Mishap { none, zeros, junk, offset, reset };

class FaultyCounter : public testing::TestWithParam<CounterShape> {
 protected:
  void count() {
    const std::uint64_t step = GetParam().largest_step / 2 + random_() % (GetParam().largest_step / 2);
    truth_ += step;
    device_ += step;
    if (GetParam().modulus != 0) device_ %= GetParam().modulus;
  }

  // Between two neighbouring values the total gains exactly the true count. Across samples with no value it
  // gains no less, unless it said that counts were lost, and no more than makes up for what it lacked.
  void read(std::uint64_t reading) {
    const engine::Reading total = counter_.read(reading);
    const bool is_neighbour = without_value_ == 0;
    without_value_ = total.ok() ? 0 : without_value_ + 1;
    said_lost_ |= total.cause == shm::Cause::gap;
    if (!total.ok()) return;
    ASSERT_GE(total.raw, total_);
    ASSERT_LE(total.raw, truth_);
    if (!std::exchange(said_lost_, false) && !is_frozen_) {
      ASSERT_GE(total.raw - total_, truth_ - truth_then_);
      if (is_neighbour) ASSERT_EQ(total.raw - total_, truth_ - truth_then_);
    }
    total_ = total.raw;
    truth_then_ = truth_;
  }

  void go_on(std::uint64_t samples) {
    for (; samples > 0 && !HasFatalFailure(); --samples) {
      count();
      read(device_);
    }
  }

  // Within a few steps of a wrap, or of zero, nothing can tell a fall's cause.
  bool can_be_told() const {
    const std::uint64_t margin = GetParam().modulus / 8 + 300 * GetParam().largest_step;
    return device_ > margin && (GetParam().modulus == 0 || device_ < GetParam().modulus - margin);
  }

  void suffer(Mishap mishap) {
    if (mishap == Mishap::reset) device_ = 0;
    if (mishap == Mishap::reset || mishap == Mishap::none) return;
    const std::uint64_t samples = 1 + random_() % (random_() % 4 == 0 ? 60 : 10);
    const std::uint64_t depth = (20 + random_() % 200) * GetParam().largest_step;
    const std::uint64_t junk = random_() | std::uint64_t{1} << 62;
    // A reading that stays at one value for over a second is all that the kernel says, and is believed.
    is_frozen_ = mishap != Mishap::offset && samples > 10;
    for (std::uint64_t i = 0; i < samples; ++i) {
      count();
      read(mishap == Mishap::zeros ? 0 : mishap == Mishap::junk ? junk : device_ - depth);
    }
    if (is_frozen_) said_lost_ = true;
    is_frozen_ = false;
  }

  std::mt19937_64 random_{14};
  JudgedCounter counter_{GetParam().wrap};
  std::uint64_t device_ = GetParam().first;
  std::uint64_t truth_ = device_;
  std::uint64_t total_ = 0;
  std::uint64_t truth_then_ = 0;
  int without_value_ = 0;
  bool said_lost_ = false;
  bool is_frozen_ = false;
};

constexpr std::uint64_t k32Bits = std::uint64_t{1} << 32;
constexpr std::uint64_t kRaplRange = 262'143'328'850;

INSTANTIATE_TEST_SUITE_P(
    Each, FaultyCounter,
    testing::Values(
        CounterShape{"wide", {}, 0, 1000, 5'000'000'000'000},
        CounterShape{"cpu_time", engine::Wrap().at_most(100), 0, 10, 8'640'000},
        CounterShape{"gigabit_link", engine::kMayWrap32.at_most(125e6), k32Bits, 2'000'000, 1'000'000'000},
        CounterShape{"unknown_link", engine::kMayWrap32, k32Bits, 2'000'000, 1'000'000'000},
        CounterShape{"energy", {engine::Wrap::Rule::plausibly, kRaplRange, 2e9}, kRaplRange, 100'000'000, 0},
        CounterShape{"sum", engine::kSumOf32, k32Bits, 2'000'000, 1'000'000'000}),
    [](const auto& shape) { return shape.param.name; });

TEST_P(FaultyCounter, GainsTheTrueCountOrSaysThatItLostSome) {
  go_on(50);
  std::uint64_t resets = 0;
  std::map<Mishap, int> suffered;
  for (int round = 0; round < 1000 && !HasFatalFailure(); ++round) {
    // Few resets, so that the counter has time to reach its wrap.
    const auto mishap = random_() % 30 == 0 ? Mishap::reset : static_cast<Mishap>(random_() % 4);
    SCOPED_TRACE(testing::Message() << "round " << round << ", mishap " << static_cast<int>(mishap));
    if (can_be_told()) {
      suffer(mishap);
      ++suffered[mishap];
      resets += mishap == Mishap::reset;
    }
    go_on(3);
    ASSERT_EQ(without_value_, 0);
    go_on(random_() % 400);
    // Only a reset loses counts for good: the step that it fell in.
    ASSERT_LE(truth_ - total_, resets * GetParam().largest_step);
  }
  EXPECT_EQ(suffered.size(), 5);
  if (GetParam().modulus != 0) EXPECT_GT(truth_ / GetParam().modulus, 10);
}

// Afterwards any allocation must ask the kernel for memory.
void use_up_the_heap() {
  const rlimit least{1, 1};
  setrlimit(RLIMIT_DATA, &least);
  static void* volatile taken = nullptr;
  std::size_t left = std::size_t{256} << 20;  // Some sandboxes do not hold a process to the limit.
  for (std::size_t size = 2048; size > 0; size -= 8) {
    for (; left >= size; left -= size) {
      taken = std::malloc(size);
      if (taken == nullptr) break;
    }
  }
}

TEST_P(FaultyCounter, IsJudgedWithNoSystemCallAndNoAllocation) {
  if (SANITIZED) GTEST_SKIP() << "a sanitizer makes calls of its own";
  const pid_t child = fork();
  if (child == 0) {
    use_up_the_heap();
    forbid_system_calls();
    for (int round = 0; round < 200; ++round) {
      go_on(300);
      if (can_be_told()) suffer(static_cast<Mishap>(random_() % 5));
    }
    _exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace hwtap::test

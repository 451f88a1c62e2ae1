// Blame by a thread's accounts, where no interval is free of marks.
#include "consumers/analysis/blame/usage_split.hpp"

#include <gtest/gtest.h>

namespace hwtap::test {
namespace {

// A busy thread has ten intervals of 10 ms, each with a mark of 50 us. The last has one of 3 ms too, and a
// sleep.
model::Delay cause_of_a_long_mark_among_brief_ones(std::int64_t sleeps_in_the_others) {
  constexpr std::int64_t kIntervalNs = 10'000'000;
  constexpr std::int64_t kLongNs = 3'000'000;
  analysis::UsageSplit accounts;
  for (std::int64_t count = 1; count <= 10; ++count) {
    const std::int64_t begin_ns = count * kIntervalNs;
    accounts.add({1,
                  begin_ns,
                  begin_ns + kIntervalNs,
                  {.user_ns = kIntervalNs - (count == 10 ? kLongNs : 0),
                   .voluntary_switches = count == 10 ? 1 : sleeps_in_the_others}});
    accounts.note_mark(begin_ns, begin_ns + 50'000);
  }
  const std::int64_t begin_ns = 10 * kIntervalNs + kLongNs;
  accounts.note_mark(begin_ns, begin_ns + kLongNs);
  return accounts.split(begin_ns, begin_ns + kLongNs).value().at(0).what.cause;
}

TEST(UsageSplit, ARareSleepExplainsALongMarkThoughEveryIntervalHasABriefOne) {
  EXPECT_EQ(cause_of_a_long_mark_among_brief_ones(0), model::Delay::blocked);
}

TEST(UsageSplit, ASleepThatEveryIntervalHasExplainsNothing) {
  EXPECT_EQ(cause_of_a_long_mark_among_brief_ones(1), model::Delay::unexplained);
}

}  // namespace
}  // namespace hwtap::test

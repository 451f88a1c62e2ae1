#include "consumers/analysis/blame/usage_split.hpp"

#include <cmath>
#include <utility>

namespace hwtap::analysis {
namespace {

using model::Delay;

// A running thread's time is added at its tick, so an interval's may be short by this much.
constexpr double kRunTimeLagNs = 4e6;

// A minor fault takes from a quarter of a microsecond to several. Between the two bounds, faults may or may
// not account for a mark.
constexpr double kDearFaultNs = 5000;
constexpr double kDearestFaultNs = 20'000;

// So many readings within marks tell whether the thread sleeps in them.
constexpr double kFewestReadings = 3;

constexpr double kShortestOrdinaryNs = 20e6;

// A tight limit puts a brief mark in every interval, if only for the timer's interrupt.
constexpr double kBarelyMarkedShare = 0.1;

}  // namespace

void UsageSplit::Sums::add(const Interval& interval) {
  const model::UsageTotals& used = interval.usage.used;
  time_ns += static_cast<double>(interval.usage.end_ns - interval.usage.begin_ns);
  run_ns += static_cast<double>(used.cpu_ns());
  wait_ns += static_cast<double>(used.wait_ns);
  sleeps += static_cast<double>(used.voluntary_switches);
  faults += static_cast<double>(used.minor_faults + used.major_faults);
  marked_ns += interval.marked_ns;
}

void UsageSplit::add(const model::ThreadUsage& usage) {
  if (usage.begin_ns >= known_until_ns() && usage.end_ns > usage.begin_ns) intervals_.push_back({usage});
}

void UsageSplit::forget_before(std::int64_t time_ns) {
  while (!intervals_.empty() && intervals_.front().usage.end_ns < time_ns) intervals_.pop_front();
}

std::deque<UsageSplit::Interval>::iterator UsageSplit::first_after(std::int64_t time_ns) {
  return std::ranges::upper_bound(intervals_, time_ns, {},
                                  [](const Interval& one) { return one.usage.end_ns; });
}

void UsageSplit::note_mark(std::int64_t begin_ns, std::int64_t end_ns) {
  for (auto one = first_after(begin_ns); one != intervals_.end() && one->usage.begin_ns < end_ns; ++one) {
    one->marked_ns +=
        static_cast<double>(std::min(end_ns, one->usage.end_ns) - std::max(begin_ns, one->usage.begin_ns));
    if (one->usage.end_ns < end_ns) ++(one->usage.is_asleep ? asleep_in_marks_ : awake_in_marks_);
  }
}

// `rest_ns` is the marked time of the intervals `around`, less their waits for a CPU.
Delay UsageSplit::cause_of_rest(const Sums& around, double rest_ns) const {
  const bool knows_ordinary = ordinary_.time_ns >= kShortestOrdinaryNs;
  const double scale = knows_ordinary ? (around.time_ns - around.marked_ns) / ordinary_.time_ns : 0;
  const double readings = asleep_in_marks_ + awake_in_marks_;
  const double asleep_share = readings < kFewestReadings ? NAN : asleep_in_marks_ / readings;
  const double most_asleep_ns = around.time_ns - around.run_ns - around.wait_ns + kRunTimeLagNs;
  if (around.sleeps > 0 && most_asleep_ns >= rest_ns / 2) {
    // A thread that has slept has had its time added, so `run_ns` lags only if it is running at an edge.
    const bool ran_too_little =
        around.run_ns + (around.run_ns > around.time_ns / 4 ? kRunTimeLagNs : 0) < rest_ns / 2;
    const Sums& calm = knows_ordinary ? ordinary_ : barely_marked_;
    const bool seldom_sleeps =
        calm.time_ns >= kShortestOrdinaryNs &&
        calm.sleeps * (around.time_ns - around.marked_ns) / calm.time_ns < around.sleeps / 4;
    if (asleep_share >= 0.7 || (!(asleep_share <= 0.3) && (ran_too_little || seldom_sleeps)))
      return Delay::blocked;
    const bool ran_more =
        knows_ordinary && ordinary_.run_ns * scale < rest_ns / 2 && around.run_ns >= rest_ns;
    if (!(asleep_share <= 0.3) && !ran_more) return Delay::unexplained;
    if (ran_too_little) return Delay::blocked;
  }
  const double faults = around.faults - ordinary_.faults * scale;
  return faults * kDearFaultNs >= rest_ns      ? Delay::page_faults
         : faults * kDearestFaultNs >= rest_ns ? Delay::unexplained
                                               : Delay::own_code;
}

std::optional<std::vector<model::BlameShare>> UsageSplit::split(std::int64_t begin_ns, std::int64_t end_ns) {
  auto one = first_after(begin_ns);
  for (auto earlier = first_after(counted_until_ns_); earlier < one; ++earlier) {
    // A thread's first interval has its start-up in it.
    if (std::exchange(counted_until_ns_, earlier->usage.end_ns) == 0) continue;
    if (earlier->marked_ns == 0) ordinary_.add(*earlier);
    const auto length_ns = static_cast<double>(earlier->usage.end_ns - earlier->usage.begin_ns);
    if (earlier->marked_ns < kBarelyMarkedShare * length_ns) barely_marked_.add(*earlier);
  }
  Sums around;
  std::int64_t covered_until_ns = begin_ns;
  for (; one != intervals_.end() && one->usage.begin_ns <= covered_until_ns && covered_until_ns < end_ns;
       ++one) {
    around.add(*one);
    covered_until_ns = one->usage.end_ns;
  }
  if (covered_until_ns < end_ns || around.marked_ns <= 0) return std::nullopt;

  // Waits far shorter than the marks are as likely to have fallen outside them.
  const double waited_share =
      around.wait_ns < around.marked_ns / 4 ? 0 : std::min(around.wait_ns / around.marked_ns, 1.0);
  const auto waited_ns = std::min(
      static_cast<std::int64_t>(waited_share * static_cast<double>(end_ns - begin_ns)), end_ns - begin_ns);
  std::vector<model::BlameShare> shares;
  if (waited_ns > 0) shares.push_back({{Delay::preempted}, 1, waited_ns});
  if (const std::int64_t rest_ns = end_ns - begin_ns - waited_ns; rest_ns > 0)
    shares.push_back({{cause_of_rest(around, (1 - waited_share) * around.marked_ns)}, 1, rest_ns});
  return shares;
}

}  // namespace hwtap::analysis

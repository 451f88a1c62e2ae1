#include "consumers/analysis/account/split_fold.hpp"

#include <algorithm>
#include <utility>

#include "base/time.hpp"

namespace hwtap::analysis {
namespace {

constexpr double kWindowSeconds = 0.5;

}  // namespace

void SplitFold::add(const Usage& usage, double throttled) {
  const double seconds = std::max(seconds_of(usage.end_ns - usage.begin_ns), 0.0);
  for (const CpuLoad& load : usage.loads) {
    window_.run += seconds_of(load.run_ns);
    window_.wait += seconds_of(load.wait_ns);
  }
  window_.seconds += seconds;
  window_.io += seconds_of(usage.io_ns);
  window_.throttled += throttled;
  seconds_ += seconds;
  most_blocked_ += seconds - seconds_of(usage.busiest_ns);
  // A look that finds no thread left says nothing of the time before, so the last look that found one stands.
  if (usage.threads > 0) {
    was_active_ = usage.is_active;
    blocker_ = std::min(usage.blocker, Blocker::stopped);
  }
  if (!was_active_) {
    seen_blocked_ += seconds;
    by_blocker_.at(static_cast<std::size_t>(blocker_)) += seconds;
  }
  if (window_.seconds >= kWindowSeconds) close_window();
}

void SplitFold::close_window() {
  const Window window = std::exchange(window_, {});
  const double active = window.run + window.wait + window.io;
  least_blocked_ += std::max(window.seconds - active, 0.0);
  if (active <= 0) return;
  // The kernel counts a throttled thread as waiting. A throttled CPU holds up all the threads that share it.
  const double threads_per_cpu =
      window.throttled > 0 ? std::max((window.run + window.wait) / (window.run + window.throttled), 1.0) : 1;
  const double throttled_wait = std::min(window.wait, window.throttled * threads_per_cpu);
  throttled_wait_ += throttled_wait;
  throttled_ += throttled_wait / threads_per_cpu;
  const double weight = std::min(window.seconds, active) / active;
  active_.running += weight * window.run;
  active_.waiting_for_cpu += weight * (window.wait - throttled_wait);
  active_.throttled += weight * throttled_wait;
  active_.io += weight * window.io;
}

void SplitFold::finish(double seconds, AccountEvidence& evidence) {
  close_window();
  evidence.seconds = seconds_;
  evidence.throttled_wait = throttled_wait_;
  evidence.throttled = throttled_;
  if (seconds_ <= 0) return;
  const double blocked = std::clamp(seen_blocked_, least_blocked_, std::max(least_blocked_, most_blocked_));
  const double blocked_share = active_.seconds() > 0 ? std::min(blocked / seconds_, 1.0) : 1;
  TimeSplit& split = evidence.account.split;
  for (const TimePart& part : kTimeParts) {
    if (active_.*part.seconds > 0)
      split.*part.seconds = seconds * (1 - blocked_share) * (active_.*part.seconds / active_.seconds());
  }
  split.blocked = seconds * blocked_share;
  const auto* longest = std::ranges::max_element(by_blocker_);
  if (*longest > seen_blocked_ / 2)
    evidence.account.blocker = static_cast<Blocker>(longest - by_blocker_.data());
}

}  // namespace hwtap::analysis

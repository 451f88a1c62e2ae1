// A latch that gives up waiting, so that a source which hangs at start-up holds up the others only briefly.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace hwtap::engine {

class Countdown {
 public:
  using Clock = std::chrono::steady_clock;

  // It is over when all have arrived, when `in_all` has passed, or when nobody has arrived for `stall`.
  Countdown(std::size_t count, Clock::duration in_all, Clock::duration stall)
      : count_(count), stall_(stall), deadline_(Clock::now() + in_all) {}

  void arrive() {
    const std::scoped_lock lock(mutex_);
    if (Clock::now() < end()) last_arrival_ = Clock::now();
    if (--count_ == 0) all_arrived_.notify_all();
  }

  bool is_over() {
    const std::scoped_lock lock(mutex_);
    return count_ == 0 || Clock::now() >= end();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    while (count_ > 0 && Clock::now() < end()) all_arrived_.wait_until(lock, end());
  }

  Clock::time_point deadline() const { return deadline_; }

 private:
  Clock::time_point end() const { return std::min(deadline_, last_arrival_ + stall_); }

  std::mutex mutex_;
  std::condition_variable all_arrived_;
  std::size_t count_;
  Clock::duration stall_;
  Clock::time_point deadline_;
  Clock::time_point last_arrival_ = Clock::now();
};

}  // namespace hwtap::engine

// A latch with a deadline, so that a source which hangs at start-up holds up the others only that long.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

namespace hwtap::engine {

class Countdown {
 public:
  using Clock = std::chrono::steady_clock;

  Countdown(std::size_t count, Clock::time_point deadline) : count_(count), deadline_(deadline) {}

  void arrive() {
    const std::scoped_lock lock(mutex_);
    if (--count_ == 0) all_arrived_.notify_all();
  }

  // Returns when all have arrived, or at the deadline.
  void wait() {
    std::unique_lock lock(mutex_);
    all_arrived_.wait_until(lock, deadline_, [&] { return count_ == 0; });
  }

  Clock::time_point deadline() const { return deadline_; }

 private:
  std::mutex mutex_;
  std::condition_variable all_arrived_;
  std::size_t count_;
  Clock::time_point deadline_;
};

}  // namespace hwtap::engine

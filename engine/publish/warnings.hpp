// Messages for standard error. Only the main thread prints, so that a full pipe stalls no sampling.
#pragma once

#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace hwtap::engine {

// Any thread may add one. Past a bound, new messages are dropped until the old ones are taken.
class Warnings {
 public:
  void add(std::string message) {
    const std::scoped_lock lock(mutex_);
    if (messages_.size() < kMostKept) messages_.push_back(std::move(message));
  }

  std::vector<std::string> take() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(messages_, {});
  }

 private:
  static constexpr std::size_t kMostKept = 100;

  std::mutex mutex_;
  std::vector<std::string> messages_;
};

}  // namespace hwtap::engine

// Hands tasks to a lane's thread, which can check for them on every tick at the cost of one load.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "engine/schedule/task.hpp"

namespace hwtap::engine {

using Tasks = std::vector<std::shared_ptr<Task>>;

class Inbox {
 public:
  void put(std::shared_ptr<Task> task) {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
    waiting_.store(true, std::memory_order_relaxed);
  }

  bool waiting() const noexcept { return waiting_.load(std::memory_order_relaxed); }

  Tasks take() {
    const std::scoped_lock lock(mutex_);
    waiting_.store(false, std::memory_order_relaxed);
    return std::exchange(tasks_, {});
  }

 private:
  std::atomic<bool> waiting_{false};  // only a hint, since the mutex orders the tasks themselves
  std::mutex mutex_;
  Tasks tasks_;
};

}  // namespace hwtap::engine

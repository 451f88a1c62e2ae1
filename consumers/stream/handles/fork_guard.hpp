// Keeps readers usable in a forked child, whatever the parent's other threads were doing.
#pragma once

#include <functional>
#include <mutex>

namespace hwtap::stream {

// While it lasts, fork() waits for the mutex. `follow_clock` runs in a child that has entered another time
// namespace.
class ForkGuard {
 public:
  ForkGuard(std::mutex& mutex, std::function<void()> follow_clock);
  ForkGuard(const ForkGuard&) = delete;
  ForkGuard& operator=(const ForkGuard&) = delete;
  ~ForkGuard();

 private:
  static void before() noexcept;
  static void after() noexcept;
  static void in_child() noexcept;

  std::mutex& mutex_;
  std::function<void()> follow_clock_;
};

}  // namespace hwtap::stream

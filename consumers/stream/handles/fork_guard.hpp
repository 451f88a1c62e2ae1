// Keeps readers usable in a forked child, whatever the parent's other threads were doing.
#pragma once

#include <functional>
#include <mutex>

namespace hwtap::stream {

// While a guard exists, fork() waits for its mutex. `follow_clock` runs in a child in a new time namespace.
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

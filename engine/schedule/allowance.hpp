// A token bucket: something that may be used at a steady rate, and saved up to a limit.
#pragma once

#include <algorithm>
#include <cstdint>

#include "base/time.hpp"

namespace hwtap::engine {

class Allowance {
 public:
  // It starts full.
  Allowance(double each_second, double most) : each_second_(each_second), most_(most), left_(most) {}

  void set_rate(double each_second) { each_second_ = each_second; }

  // Whether anything is left. Whoever asks often must leave half, so that a flood cannot starve the others.
  bool admits(std::int64_t now_ns, bool asks_often = false) {
    left_ = std::min(most_, left_ + each_second_ * seconds_of(now_ns - filled_ns_));
    filled_ns_ = now_ns;
    return left_ > (asks_often ? most_ / 2 : 0);
  }

  // It may go into debt.
  void spend(double amount) { left_ -= amount; }

  bool is_full(std::int64_t now_ns) { return admits(now_ns) && left_ >= most_; }

 private:
  double each_second_;
  double most_;
  double left_;
  std::int64_t filled_ns_ = 0;
};

}  // namespace hwtap::engine

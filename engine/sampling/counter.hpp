// Widens a kernel's or device's counter into one that starts at the same value and never falls.
#pragma once

#include "engine/sources/probe.hpp"

namespace hwtap::engine {

class Counter {
 public:
  explicit Counter(Wrap wrap) noexcept : wrap_(wrap) {}

  bool is_above(std::uint64_t reading) const noexcept { return reading < last_; }

  // Whether a reading can only mean that the counter began again.
  bool was_reset(std::uint64_t reading) const noexcept {
    return reading < last_ && !forgotten_ && !wrapped(reading) && !is_noise(reading);
  }

  // The usual case of advance(), made short: turns a reading into the total. False if it is another case.
  bool follow_rise(std::uint64_t& reading) noexcept {
    const std::uint64_t total = total_ + (reading - last_);
    if (reading < last_ || reading >= plain_below_ || total < total_) return false;
    last_ = reading;
    reading = total_ = total;
    return true;
  }

  // `device_reset`: another counter of the same device was reset, so a fall here is a reset too.
  Reading advance(Reading reading, bool device_reset = false) noexcept {
    // Only a reading that fits can be followed round.
    if (wrap_.rule == Wrap::Rule::always && reading.raw > wrap_.modulus - 1) [[unlikely]] {
      return {0, Cause::out_of_range};
    }
    std::uint64_t step = reading.raw - last_;
    if (reading.raw < last_ || forgotten_) [[unlikely]] {
      const bool continues = !std::exchange(forgotten_, false) && !device_reset;
      if (continues && wrapped(reading.raw)) {
        step += wrap_.modulus;
      } else {
        step = 0;
        // Keep the high mark, or the climb back to it would count twice.
        if (continues && is_noise(reading.raw)) reading.raw = last_;
      }
    }
    last_ = wrap_.rule == Wrap::Rule::cleared ? 0 : reading.raw;
    interrupted_ = false;
    started_ = true;
    if (__builtin_add_overflow(total_, step, &total_)) [[unlikely]] {
      total_ = UINT64_MAX;
      full_ = true;
    }
    const bool plain = !full_ && wrap_.rule != Wrap::Rule::cleared;
    plain_below_ = !plain ? 0 : wrap_.rule == Wrap::Rule::always ? wrap_.modulus - 1 : UINT64_MAX;
    return {total_, full_ ? Cause::saturated : reading.cause};
  }

  // The next reading is only a baseline, unless it is the first.
  void forget() noexcept {
    forgotten_ = started_;
    plain_below_ = 0;
  }

  // A sample had no value. The device may have been away, and have started again.
  void interrupt() noexcept {
    interrupted_ = true;
    plain_below_ = 0;
  }

 private:
  bool wrapped(std::uint64_t reading) const noexcept {
    if (wrap_.modulus != 0 && last_ > wrap_.modulus) return false;
    const std::uint64_t forward = reading - last_ + wrap_.modulus;
    if (wrap_.rule != Wrap::Rule::always && wrap_.rule != Wrap::Rule::plausibly) return false;
    if (interrupted_) return forward <= (wrap_.modulus - 1) / 16 + 1;
    return wrap_.rule == Wrap::Rule::always || forward <= (wrap_.modulus - 1) / 2;
  }

  bool is_noise(std::uint64_t reading) const noexcept {
    if (wrap_.rule == Wrap::Rule::always) return false;
    return last_ - reading <= last_ / 8;
  }

  Wrap wrap_;
  std::uint64_t last_ = 0;
  std::uint64_t total_ = 0;
  std::uint64_t plain_below_ = 0;  // 0 while the next reading needs all of advance()
  bool started_ = false;
  bool forgotten_ = false;
  bool interrupted_ = false;
  bool full_ = false;
};

}  // namespace hwtap::engine

// Widens a kernel's or device's counter into one that starts at the same value and never falls.
#pragma once

#include "engine/sources/probe.hpp"

namespace hwtap::engine {

class Counter {
 public:
  explicit Counter(Wrap wrap) noexcept : wrap_(wrap) {}

  // Whether a reading can only mean that the counter began again.
  bool was_reset(std::uint64_t reading) const noexcept {
    return reading < last_ && !forgotten_ && !wrapped(reading) && !is_noise(reading);
  }

  // `device_reset`: another counter of the same device was reset, so a fall here is a reset too.
  Reading advance(Reading reading, bool device_reset = false) noexcept {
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
    last_ = reading.raw;
    if (__builtin_add_overflow(total_, step, &total_)) [[unlikely]] {
      total_ = UINT64_MAX;
      full_ = true;
    }
    return {total_, full_ ? Cause::saturated : reading.cause};
  }

  // The next reading is only a baseline.
  void forget() noexcept { forgotten_ = true; }

 private:
  bool wrapped(std::uint64_t reading) const noexcept {
    if (wrap_.modulus != 0 && last_ > wrap_.modulus) return false;
    if (wrap_.rule == Wrap::Rule::always) return true;
    return wrap_.rule == Wrap::Rule::plausibly && reading - last_ + wrap_.modulus <= (wrap_.modulus - 1) / 2;
  }

  bool is_noise(std::uint64_t reading) const noexcept {
    return wrap_.rule == Wrap::Rule::hold || last_ - reading <= last_ / 8;
  }

  Wrap wrap_;
  std::uint64_t last_ = 0;
  std::uint64_t total_ = 0;
  bool forgotten_ = false;
  bool full_ = false;
};

}  // namespace hwtap::engine

// The one rule for counters. It turns the readings of a kernel's or a device's counter into a total that
// starts at the same value and never falls, and says when counts may have been lost. docs/engine.md has the
// rule as a table.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "engine/decode/numbers.hpp"
#include "engine/probe/field.hpp"

namespace hwtap::engine {

// The line that a counter's readings are following. An ordinary sample touches nothing else of the counter's.
struct CounterLine {
  std::uint64_t last = 0;          // the last reading that was believed
  std::uint64_t offset = 0;        // the total less the reading, modulo 2^64
  std::uint64_t largest_step = 0;  // the largest rise in one sample so far, so any up to it is possible
  std::uint64_t plain_below = 0;   // readings from here up need the whole rule; 0 while all do
  std::int64_t changed_ns = 0;     // when `last` was first read
  std::uint32_t changes = 0;       // how many samples have seen the reading move
  std::uint32_t index = 0;         // the position of its metric in the group

  std::uint64_t total() const noexcept { return last + offset; }

  // Turns an ordinary reading into the total. False if the reading needs CounterRule::judge().
  bool follow(std::uint64_t& reading, std::int64_t now_ns) noexcept {
    const std::uint64_t step = reading - last;
    if (reading < last || reading >= plain_below || step > largest_step) return false;
    if (step != 0) {
      last = reading;
      changed_ns = now_ns;
      ++changes;
    }
    reading += offset;
    return true;
  }
};

// When a reading was taken, and how long after the group's previous one.
struct ReadingTime {
  std::int64_t now_ns = 0;
  std::int64_t interval_ns = 0;
};

// Decides the meaning of any reading that is not an ordinary rise. It neither allocates nor reads a clock.
class CounterRule {
 public:
  explicit CounterRule(const Field& field) noexcept { learn(field); }

  // Takes the width and the bound anew, as when a link's speed has changed.
  void learn(const Field& field) noexcept;

  // Whether the reading is a fall that neither a wrap nor jitter explains.
  bool is_plain_fall(const CounterLine& line, std::uint64_t reading, ReadingTime time) const noexcept;

  // Returns the total, or Cause::doubted while the reading is not believed, or Cause::gap if counts were lost
  // since the last value. `device_fell` says that another counter of the same device has plainly fallen, so
  // this one has not wrapped.
  Reading judge(CounterLine& line, Reading reading, ReadingTime time, bool device_fell = false) noexcept;

  // Notes that a sample had no value. The device may have been away, and have started again.
  void interrupt(CounterLine& line) noexcept;

  // Makes the next reading only a baseline, unless it is the counter's first.
  void forget(CounterLine& line) noexcept;

 private:
  // Readings that have left the line, but agree with each other.
  struct Doubt {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    std::int64_t since_ns = 0;  // when `first` was read
    std::uint32_t samples = 0;  // how many since the line was left; 0 if it has not been
    bool is_jitter = false;
    bool may_wrap = false;
  };

  // A line that the readings left, and may yet return to.
  struct FormerLine {
    std::uint64_t last = 0;
    std::uint64_t total = 0;
    std::int64_t left_ns = 0;  // when it was left; 0 if there is no such line
  };

  Reading decide(CounterLine& line, std::uint64_t reading, ReadingTime time, bool device_fell) noexcept;
  Reading resolve_doubt(CounterLine& line, std::uint64_t reading, ReadingTime time,
                        bool device_fell) noexcept;
  Reading accept(CounterLine& line, std::uint64_t reading, std::uint64_t step, std::int64_t now_ns) noexcept;
  Reading restart(CounterLine& line, std::uint64_t reading, std::uint64_t gain, std::int64_t now_ns) noexcept;
  std::optional<Reading> return_to_former(CounterLine& line, std::uint64_t reading,
                                          ReadingTime time) noexcept;
  void remember(const CounterLine& line, std::int64_t now_ns) noexcept;

  bool can_rise(std::uint64_t step, std::int64_t since_ns, ReadingTime time) const noexcept;
  bool can_rise(const CounterLine& line, std::uint64_t step, ReadingTime time) const noexcept;
  bool can_reach(const CounterLine& line, std::uint64_t reading, ReadingTime time) const noexcept;
  bool is_jitter(const CounterLine& line, std::uint64_t reading) const noexcept;
  std::optional<std::uint64_t> step_if_wrapped(std::uint64_t last, std::uint64_t reading) const noexcept;
  std::optional<std::uint64_t> wrap_step(const CounterLine& line, std::uint64_t reading,
                                         ReadingTime time) const noexcept;
  bool keeps_pace(const CounterLine& line, std::uint64_t step, std::uint32_t samples) const noexcept;

  // The highest reading before a wrap.
  std::uint64_t top() const noexcept { return modulus_ - 1; }

  std::uint64_t modulus_ = 0;
  double most_per_second_ = 0;  // in raw units
  std::uint64_t most_at_first_ = UINT64_MAX;
  Doubt doubt_;
  std::array<FormerLine, 2> former_;  // the earliest that is still remembered, and the latest
  Wrap::Rule rule_ = Wrap::Rule::never;
  bool has_own_bound_ = false;
  bool is_unbounded_ = false;
  bool is_time_ = false;
  bool counts_events_ = false;
  bool started_ = false;
  bool forgotten_ = false;
  bool interrupted_ = false;
  bool is_wide_ = false;  // the counter has been seen to count past the modulus
  bool full_ = false;     // the total has reached 2^64 - 1, where it stays
};

}  // namespace hwtap::engine

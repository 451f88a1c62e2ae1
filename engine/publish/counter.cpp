#include "engine/publish/counter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "engine/publish/unit_limits.hpp"

namespace hwtap::engine {
namespace {

using Rule = Wrap::Rule;

// Devices refresh their counts in lumps, so a rise may hold more time than has passed since the last one.
// Before the first rise, nothing tells how old the reading was.
constexpr std::int64_t kLumpNs = 1'000'000'000;
constexpr std::int64_t kFirstLumpNs = 2'000'000'000;

// Readings that stand apart from their line for this long start a new one. Zeros and junk get longer, since
// they are seldom true.
constexpr std::int64_t kShortDoubtNs = 250'000'000;
constexpr std::int64_t kLongDoubtNs = 1'000'000'000;

// A line that was left is remembered for this long, so that a return to it adds no climb.
constexpr std::int64_t kLongestGlitchNs = 30'000'000'000;

// The kernel's idle and iowait times step back by a few ticks.
constexpr std::uint64_t kDeepestJitter = 32;

constexpr std::uint64_t kFewCounts = 1000;

// After this many changes, the largest step so far says what the counter usually does.
constexpr std::uint32_t kChangesForAPace = 8;

// How a driver's error, from -133 to -1, looks in 32 unsigned bits.
constexpr std::uint64_t kFirstErrorCode = UINT32_MAX - 132;

// Up to this width a counter is often seen at zero, and may lap between any two readings.
constexpr std::uint64_t kTinyTop = 0xfffe;

// Whether a step is far more than the counter has ever risen in one sample. Until the counter has a pace,
// only a vast step counts as one.
bool is_surge(const CounterLine& line, std::uint64_t step) {
  return step > (line.changes < kChangesForAPace ? INT32_MAX : kFewCounts) && step / 256 > line.largest_step;
}

}  // namespace

void CounterRule::learn(const Field& field) noexcept {
  rule_ = field.wrap.rule;
  modulus_ = field.wrap.modulus;
  const std::optional<double> own = own_bound(field);
  has_own_bound_ = own.has_value();
  is_time_ = field.metric.unit == "seconds";
  counts_events_ = field.metric.unit.empty();
  is_unbounded_ = std::isinf(field.wrap.most_per_second);
  most_per_second_ = own ? *own : generous_bound(field);
  most_at_first_ = field.possible ? possible_range(field).span : UINT64_MAX;
}

bool CounterRule::can_rise(std::uint64_t step, std::int64_t since_ns, ReadingTime time) const noexcept {
  const std::int64_t span_ns = time.now_ns - since_ns + time.interval_ns + kLumpNs;
  return static_cast<double>(step) <= 1 + most_per_second_ * static_cast<double>(span_ns) * 1e-9;
}

bool CounterRule::can_rise(const CounterLine& line, std::uint64_t step, ReadingTime time) const noexcept {
  // Until a counter with no bound has a pace, any step is possible that is not a negative number.
  if (is_unbounded_ && line.changes < kChangesForAPace) return step <= INT64_MAX;
  return can_rise(step, line.changed_ns - (line.changes == 0 ? kFirstLumpNs : 0), time);
}

bool CounterRule::can_reach(const CounterLine& line, std::uint64_t reading, ReadingTime time) const noexcept {
  if (reading < line.last) return false;
  const std::uint64_t step = reading - line.last;
  const bool is_error_code = counts_events_ && !is_unbounded_ && reading >= kFirstErrorCode &&
                             reading <= UINT32_MAX && step > INT32_MAX && is_surge(line, step);
  return !is_error_code && can_rise(line, step, time);
}

// Whether that many samples could hold the step, going by the steps so far.
bool CounterRule::keeps_pace(const CounterLine& line, std::uint64_t step,
                             std::uint32_t samples) const noexcept {
  return step / 4 / samples <= line.largest_step || (modulus_ != 0 && step <= top() / 4096);
}

bool CounterRule::is_jitter(const CounterLine& line, std::uint64_t reading) const noexcept {
  return is_time_ && reading < line.last && line.last - reading <= std::min(kDeepestJitter, line.last / 8);
}

// How far the counter went forward, if a wrap is what took it from `last` down to `reading`.
std::optional<std::uint64_t> CounterRule::step_if_wrapped(std::uint64_t last,
                                                          std::uint64_t reading) const noexcept {
  if (reading >= last || rule_ == Rule::never) return std::nullopt;
  if (rule_ != Rule::in_parts)
    return is_wide_ || last > top() ? std::nullopt : std::optional(reading - last + modulus_);
  constexpr std::uint64_t kMostPartsAtOnce = 8;
  const std::uint64_t depth = last - reading;
  if (modulus_ == 0 || depth / modulus_ >= kMostPartsAtOnce) return std::nullopt;
  return top() - (depth - 1) % modulus_;
}

// As step_if_wrapped(), but only if a wrap is the likely cause. A wrap that is refused is reported as lost
// counts, while a reset that passes for one adds counts that nobody can tell from true ones. So doubt counts
// against the wrap.
std::optional<std::uint64_t> CounterRule::wrap_step(const CounterLine& line, std::uint64_t reading,
                                                    ReadingTime time) const noexcept {
  const std::optional<std::uint64_t> wrapped = step_if_wrapped(line.last, reading);
  if (!wrapped || !can_rise(line, *wrapped, time)) return std::nullopt;
  const std::uint64_t step = *wrapped;
  const bool in_pace = keeps_pace(line, step, 1);
  const bool far_from_pace = !in_pace && line.changes >= kChangesForAPace && step / 256 > line.largest_step;
  const auto is_likely = [&] {
    // Zero is what a driver gives when it has nothing.
    if (reading == 0 && top() > kTinyTop && !in_pace) return false;
    if (interrupted_ || doubt_.samples > 0) return step <= top() / 16 + 1;
    if (rule_ == Rule::always) {
      if (has_own_bound_ || in_pace) return true;
      if (far_from_pace && top() > kTinyTop) return step <= top() / 16 + 1;
      return top() < UINT32_MAX || step <= top() / 2;
    }
    if (step > top() / 2) return false;
    // A bound tells a wrap from a reset only if it keeps the counter within half a turn a sample.
    const double most = 1.25 * most_per_second_ * static_cast<double>(time.interval_ns) * 1e-9;
    if (has_own_bound_ && most < static_cast<double>(top()) / 2 && static_cast<double>(step) <= most)
      return true;
    if (in_pace || far_from_pace) return in_pace;
    // A counter that has a pace has shown its lumps, so the bound need not leave room for them.
    const std::int64_t still_ns = time.now_ns - line.changed_ns;
    if (has_own_bound_ && line.changes >= kChangesForAPace &&
        static_cast<double>(step) > 1.25 * most_per_second_ * static_cast<double>(still_ns) * 1e-9)
      return false;
    const bool was_idle = still_ns > kLumpNs + 2 * time.interval_ns;
    return step <= top() / (was_idle && !has_own_bound_ ? 32 : 8);
  };
  return is_likely() ? wrapped : std::nullopt;
}

bool CounterRule::is_plain_fall(const CounterLine& line, std::uint64_t reading,
                                ReadingTime time) const noexcept {
  return reading < line.last && !forgotten_ && !is_jitter(line, reading) && !wrap_step(line, reading, time);
}

// Moves the line to a reading, and the total on by `step`.
Reading CounterRule::accept(CounterLine& line, std::uint64_t reading, std::uint64_t step,
                            std::int64_t now_ns) noexcept {
  std::uint64_t total = 0;
  if (__builtin_add_overflow(line.total(), step, &total) || full_) {
    total = UINT64_MAX;
    full_ = true;
  }
  if (step != 0 || reading != line.last) line.changed_ns = now_ns;
  line.last = reading;
  line.offset = total - reading;
  doubt_ = {};
  return {total, full_ ? Cause::saturated : Cause::ok};
}

// Starts a new line at the reading. Readers must learn of the break, unless they have just been told of one.
Reading CounterRule::restart(CounterLine& line, std::uint64_t reading, std::uint64_t gain,
                             std::int64_t now_ns) noexcept {
  const bool was_told = interrupted_;
  const Reading total = accept(line, reading, gain, now_ns);
  line.changed_ns = now_ns;
  return was_told ? total : Reading{0, Cause::gap};
}

void CounterRule::remember(const CounterLine& line, std::int64_t now_ns) noexcept {
  former_[former_[0].left_ns == 0 ? 0 : 1] = {line.last, line.total(), now_ns};
}

// Checks whether the reading ends a glitch. One that lasted, or that kept moving, has become a line of its
// own, and ends with a leap back to the old line. Returns nothing if the reading is no such leap.
std::optional<Reading> CounterRule::return_to_former(CounterLine& line, std::uint64_t reading,
                                                     ReadingTime time) noexcept {
  for (FormerLine& former : former_) {
    if (former.left_ns == 0) continue;
    if (reading < former.last) {
      // A sum over queues comes back a part at a time. So might traffic after a reset, which is then lost.
      if (reading > line.last && is_surge(line, reading - line.last) &&
          reading - line.last >= (former.last - line.last) / 16)
        return restart(line, reading, 0, time.now_ns);
      continue;
    }
    const std::uint64_t gain = reading - former.last;
    const std::uint64_t counted = line.total() - former.total;
    const std::uint64_t uncounted = gain - std::min(gain, counted);
    if (reading >= line.last) {
      if (line.last >= former.last + counted) continue;
      // An ordinary step is far shorter than the way back, and a burst goes far past the old line.
      const std::uint64_t way_back = former.last + counted - line.last;
      const std::uint64_t step = reading - line.last;
      if (uncounted > way_back && uncounted / 2 > line.largest_step) continue;
      if (step < way_back - way_back / 4) continue;
    } else if (former.last + counted >= line.last) {
      continue;
    }
    if (!can_rise(gain, former.left_ns - kLongDoubtNs, time)) continue;
    is_wide_ &= former.last > top();
    former_[1] = former = {};
    // What is added now belongs to the whole glitch and would make a false rate, so this sample has no value.
    // A step of a few counts may as well be new counts, so it is reported as a gap.
    const bool may_be_new = reading >= line.last && reading - line.last <= kFewCounts;
    accept(line, reading, uncounted, time.now_ns);
    return Reading{0, may_be_new ? Cause::gap : Cause::doubted};
  }
  return std::nullopt;
}

// Judges a reading while earlier ones are in doubt: the counter has returned to its line, has wrapped, has
// started a new line, or is still in doubt.
Reading CounterRule::resolve_doubt(CounterLine& line, std::uint64_t reading, ReadingTime time,
                                   bool device_fell) noexcept {
  ++doubt_.samples;
  // Given enough time any leap is within the bound, so a reading that stays high is not believed for that
  // reason.
  const bool stays_high = doubt_.first > line.last && reading >= doubt_.last;
  if (!stays_high && can_reach(line, reading, time))
    return accept(line, reading, reading - line.last, time.now_ns);

  const bool goes_on = reading >= doubt_.last && can_rise(reading - doubt_.last, doubt_.since_ns, time);
  const bool has_moved = reading != doubt_.last;
  if (const auto step = step_if_wrapped(line.last, reading);
      step && doubt_.may_wrap && !device_fell && reading != 0 && keeps_pace(line, *step, doubt_.samples))
    return accept(line, reading, *step, time.now_ns);

  if (doubt_.is_jitter && is_jitter(line, reading)) {
    doubt_.first = std::min(doubt_.first, reading);
    doubt_.last = reading;
    // While the reading stands still, repeating the old total hides no counts.
    if (!has_moved || time.now_ns - doubt_.since_ns < kLongDoubtNs) return {line.total()};
    return restart(line, reading, reading - doubt_.first, time.now_ns);
  }
  // A counter that wraps again while its last wrap is in doubt would otherwise start a new doubt at every
  // turn.
  if (const auto step = step_if_wrapped(doubt_.last, reading);
      step && rule_ != Rule::in_parts && reading != 0 && doubt_.last < line.last && *step <= top() / 2 &&
      can_rise(*step, doubt_.since_ns, time))
    return restart(line, reading, 0, time.now_ns);
  if (!goes_on || doubt_.is_jitter) {
    if (const auto returned = return_to_former(line, reading, time)) return *returned;
    doubt_ = {reading, reading, time.now_ns, doubt_.samples, false, doubt_.may_wrap};
    return {0, Cause::doubted};
  }
  const bool counts_as_usual = has_moved && (reading - doubt_.last) / 4 <= line.largest_step;
  // A surge may be a part of the climb back to the old line, and so adds nothing.
  if (is_surge(line, reading - doubt_.last)) doubt_.first += reading - doubt_.last;
  doubt_.last = reading;
  const std::int64_t patience_ns = reading == 0 || reading > line.last ? kLongDoubtNs : kShortDoubtNs;
  if (!counts_as_usual && time.now_ns - doubt_.since_ns < patience_ns) return {0, Cause::doubted};
  // The old line is remembered only if it is far off. A climb of a step or two could not be told from
  // counting.
  if (doubt_.first > line.last || (line.last - doubt_.first) / 2 > line.largest_step)
    remember(line, time.now_ns);
  return restart(line, reading, reading - doubt_.first, time.now_ns);
}

Reading CounterRule::decide(CounterLine& line, std::uint64_t reading, ReadingTime time,
                            bool device_fell) noexcept {
  if (rule_ == Rule::cleared) return accept(line, 0, reading, time.now_ns);
  if (!std::exchange(started_, true)) {
    line.changed_ns = time.now_ns;
    return accept(line, reading, reading, time.now_ns);
  }
  if (std::exchange(forgotten_, false)) {
    former_ = {};
    is_wide_ = false;
    return restart(line, reading, 0, time.now_ns);
  }
  if (doubt_.samples > 0) return resolve_doubt(line, reading, time, device_fell);

  const auto take_step = [&](std::uint64_t step) {
    // A step across samples with no value says nothing of how far the counter moves in one.
    if (!interrupted_) line.largest_step = std::max(line.largest_step, step);
    line.changes += step != 0;
    is_wide_ |= step != 0 && reading > top();
    return accept(line, reading, step, time.now_ns);
  };
  if (const auto step = wrap_step(line, reading, time); step && !device_fell) {
    former_ = {};
    return take_step(*step);
  }
  if (const auto returned = return_to_former(line, reading, time)) return *returned;
  if (can_reach(line, reading, time)) return take_step(reading - line.last);
  const bool jitter = !device_fell && is_jitter(line, reading);
  // A wrap may hide behind zeros or junk. Any other fall has been judged already.
  doubt_ = {reading, reading, time.now_ns, 1, jitter, reading == 0 || reading > line.last};
  return jitter ? Reading{line.total()} : Reading{0, Cause::doubted};
}

Reading CounterRule::judge(CounterLine& line, Reading reading, ReadingTime time, bool device_fell) noexcept {
  // The first reading becomes the total, and there is no line yet to show that it is junk.
  if (!started_ && reading.raw > most_at_first_) return {0, Cause::impossible};
  // A reading beyond the counter's width cannot be followed through a wrap.
  if (rule_ == Rule::always && reading.raw > top()) {
    interrupt(line);
    return {0, Cause::out_of_range};
  }
  for (FormerLine& former : former_) {
    if (time.now_ns - former.left_ns > kLongestGlitchNs + time.interval_ns) former = {};
  }

  Reading total = decide(line, reading.raw, time, device_fell);
  if (total.ok()) total.cause = reading.cause;
  interrupted_ = false;

  const bool is_plain = rule_ != Rule::cleared && !full_ && doubt_.samples == 0 && former_[0].left_ns == 0 &&
                        former_[1].left_ns == 0;
  const std::uint64_t below_overflow =
      line.last + std::min(UINT64_MAX - line.total(), UINT64_MAX - line.last);
  // The first reading past the modulus must come to this rule, since it shows that the counter is wider.
  const bool may_be_narrow = rule_ != Rule::never && rule_ != Rule::in_parts && !is_wide_;
  line.plain_below = is_plain ? std::min(below_overflow, may_be_narrow ? top() : UINT64_MAX) : 0;
  return total;
}

void CounterRule::interrupt(CounterLine& line) noexcept {
  interrupted_ = true;
  line.plain_below = 0;
}

void CounterRule::forget(CounterLine& line) noexcept {
  forgotten_ = started_;
  line.plain_below = 0;
}

}  // namespace hwtap::engine

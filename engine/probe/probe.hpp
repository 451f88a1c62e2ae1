// What a source hands the engine, and what it writes its values to. Neither side knows the other's insides.
#pragma once

#include <cstring>
#include <limits>
#include <memory>
#include <span>

#include "engine/access/kept_file.hpp"
#include "engine/config/settings.hpp"
#include "engine/decode/numbers.hpp"
#include "shm/metric.hpp"

namespace hwtap::engine {

using shm::Cause;
using shm::Kind;

// What a source knows of a counter. From this, one rule tells a wrap from a glitch or a reset.
struct Wrap {
  enum class Rule : std::uint8_t {
    never,      // it is too wide to wrap, or it stops at its maximum
    plausibly,  // it may be as narrow as the modulus, and can also be reset
    always,     // it is that narrow, and may go most of a turn between two readings
    in_parts,   // it is a wide sum of counts that each wrap at the modulus
    cleared,    // each read clears it, so readings add up
  };

  Rule rule = Rule::never;
  std::uint64_t modulus = 0;  // 0 is 2^64

  // The most that it can rise in a second, in the metric's base unit. With 0, its unit gives a generous
  // bound. With infinity, it has none.
  double most_per_second = 0;

  static constexpr Wrap at_bits(Rule rule, int bits) {
    return {rule, bits == 64 ? 0 : std::uint64_t{1} << bits};
  }

  constexpr Wrap at_most(double per_second) const { return {rule, modulus, per_second}; }
};

// For a counter that is, or may be, 32 bits wide, and that can also be reset.
inline constexpr Wrap kMayWrap32 = Wrap::at_bits(Wrap::Rule::plausibly, 32);

// For a 64-bit sum of 32-bit counts, such as one for each CPU.
inline constexpr Wrap kSumOf32 = Wrap::at_bits(Wrap::Rule::in_parts, 32);

// The values that a gauge can have, in its base unit. Any other reading is no value.
struct ValueRange {
  double least = -std::numeric_limits<double>::infinity();
  double most = std::numeric_limits<double>::infinity();
};

struct Field {
  shm::Metric metric;
  Wrap wrap;
  std::optional<ValueRange> possible;  // for a gauge, in place of the range that its unit allows
};

// Where one metric's next reading goes.
class Cell {
 public:
  // Codes that never reach a segment.
  static constexpr Cause kRenewed{0xfe};
  static constexpr Cause kUnwritten{0xff};

  Cell(std::uint64_t* raw, Cause* cause) noexcept : raw_(raw), cause_(cause) {}

  void set(Reading reading) const noexcept {
    *raw_ = reading.raw;
    *cause_ = reading.cause;
  }
  void fail(Cause cause) const noexcept { set({0, cause}); }

  // After set(): the reading is from another device of the same name, so a counter takes it as its baseline.
  void renew() const noexcept { *cause_ = *cause_ == Cause::ok ? kRenewed : Cause::gap; }

  // For cells that lie side by side, as those of one declaration mostly do.
  void set_from_here(std::span<const std::uint64_t> raws) const noexcept {
    std::memcpy(raw_, raws.data(), raws.size_bytes());
    std::memset(cause_, static_cast<int>(Cause::ok), raws.size());
  }
  Cell operator+(std::size_t distance) const noexcept { return {raw_ + distance, cause_ + distance}; }
  bool operator==(const Cell&) const = default;

  // What this sample has set.
  Reading reading() const noexcept { return {*raw_, *cause_}; }

 private:
  std::uint64_t* raw_;
  Cause* cause_;
};

// Those that have no value keep their reason.
inline void renew(std::span<const Cell> cells) noexcept {
  for (const Cell& cell : cells) {
    if (cell.reading().ok()) cell.renew();
  }
}

// All that one probe publishes. A cell that a sample leaves unwritten reads as gone, and must be declared
// again before it is next written.
class MetricSink {
 public:
  // With `device`, all the counters restart together: when one is plainly reset, no other has wrapped.
  enum class Scope { device, mixed };

  virtual ~MetricSink() = default;

  // A cell for each field. A metric that is known, with the same kind, scale and sign, keeps its cell and its
  // history. The rest make a new group; if any field has a divisor, all join it. No field may be there twice.
  virtual std::vector<Cell> declare(const std::string& group, std::span<const Field> fields, Scope scope) = 0;

  // Writes every cell in use.
  virtual void fail(Cause cause) noexcept = 0;

  // Whether a counter of a device fell in the last sample, so that the device may be another of the same
  // name.
  virtual bool held_a_counter() const noexcept = 0;
};

// One reading of one thing, at one period. One thread at a time calls it.
class Probe {
 public:
  virtual ~Probe() = default;

  // The files to read before sample(), in order, then null. The answer may depend on the earlier files' text.
  virtual KeptFile* file(std::size_t /*index*/) noexcept { return nullptr; }

  // Prefetches what sample() will use, which then arrives while the kernel makes the files.
  virtual void warm() const noexcept {}

  // Allocates only when it has something new to declare.
  virtual void sample(MetricSink& sink) = 0;

  // After a first sample that went wrong other than in a file: the cause and the remedy.
  virtual std::string problem() const { return ""; }

  // Called while a first read hangs in one of the files, so that readers see stale metrics rather than none.
  virtual void declare_unread(MetricSink& /*sink*/) {}
};

enum class Blocking {
  never,     // memory, or procfs tables that take no device's lock
  in_files,  // reading file() may hang
  in_sample  // sample() itself may
};

struct Plan {
  std::string name;         // unique in the engine
  std::string fingerprint;  // when rediscovery finds another, this probe replaces the running one
  std::unique_ptr<Probe> probe;
  Blocking blocking = Blocking::in_files;
  Duration minimum_period = std::chrono::milliseconds(1);
  bool leisurely =
      false;  // unless a period is given, it is read at ten times its minimum, and a second or more
  Duration maximum_period = Duration::max();
  Duration cost{};                   // an estimate for sample(), where that is more than parsing
  bool warns = false;                // its problem() is worth a warning at start-up
  int slowdown = 1;                  // for settings that rarely change, a multiple of the source's period
  std::optional<Sampling> sampling;  // of an entry in the configuration, in place of its source's

  std::vector<std::string> other_files;  // that it reads, and that the probe's file() does not give at first
  bool judges_its_files = false;         // and flags the metrics of those that ordinary users cannot read
  bool privileged = true;                // decided by discover_with_privilege()
};

}  // namespace hwtap::engine

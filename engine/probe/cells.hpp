// Where a probe writes its readings. A cell holds one metric's reading for the sample being taken.
//
// No cell can dangle: a probe reaches cells only through Cells and CellRun, which share ownership of the
// memory. Nor can a write be misplaced. One to a group that has fallen dormant wakes the group, and one to a
// metric that a later declaration has replaced is dropped. The sink sees to both when it publishes, so a
// write is two plain stores.
#pragma once

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/decode/numbers.hpp"
#include "engine/probe/field.hpp"

namespace hwtap::engine {

class MetricSink;

// The memory behind one group's cells. Only a sink makes or reads one.
struct CellBlock {
  // Marks that the sink resolves, so they never reach a segment.
  static constexpr Cause kRenewed{0xfe};
  static constexpr Cause kUnwritten{0xff};

  explicit CellBlock(std::size_t count) : raws(count), causes(shm::round_up(count, 8)) {}

  std::vector<std::uint64_t> raws;
  std::vector<Cause> causes;  // padded to whole words, so that they can be checked eight at a time
};

// The cells of some metrics, by their positions in the declaration. Like a span, it is const when it cannot
// be made to refer to other cells, and can be written through all the same.
class Cells {
 public:
  // An index for a metric that has no cell yet.
  static constexpr std::uint32_t kNone = UINT32_MAX;

  std::size_t size() const noexcept { return addresses_.size(); }
  bool empty() const noexcept { return addresses_.empty(); }

  void set(std::size_t index, Reading reading) const noexcept {
    const Address address = addresses_[index];
    *address.raw = reading.raw;
    *address.cause = reading.cause;
  }

  void set_from(std::size_t first, std::initializer_list<Reading> readings) const noexcept {
    for (const Reading reading : readings) set(first++, reading);
  }

  void fail(std::size_t index, Cause cause) const noexcept { set(index, {0, cause}); }

  void fail_all(Cause cause) const noexcept {
    for (std::size_t i = 0; i < size(); ++i) fail(i, cause);
  }

  // What this sample has written to a cell so far.
  Reading reading(std::size_t index) const noexcept {
    return {*addresses_[index].raw, *addresses_[index].cause};
  }

  // Says that the readings just set do not follow on from the last ones, because the device was reset or
  // replaced. Counters take them as new baselines. Failed cells keep their failure cause.
  void renew() const noexcept;

  // The same, but a failed cell reports a gap, so that its next reading is a baseline too.
  void renew_even_if_failed() const noexcept;

  Cells slice(std::size_t first, std::size_t count) const;

  // For a probe that finds its metrics as it parses: appends a cell that can be written at once, and returns
  // its index. No metric may be added twice.
  std::uint32_t add(Field field);

  // Declares, as one group, the metrics added since the last call. A sample that may add any ends with this.
  // Their first readings are baselines, since a new probe's device may be a new one too.
  void declare_added(MetricSink& sink, const std::string& group);

  // For a sink: appends one of a block's cells.
  void push_back(std::shared_ptr<CellBlock> block, std::size_t index);

 private:
  friend class CellRun;

  struct Address {
    std::uint64_t* raw;
    Cause* cause;
  };

  std::vector<Address> addresses_;
  std::vector<std::shared_ptr<CellBlock>>
      owners_;                // one for each address; apart, so sampling never loads them
  std::vector<Field> added_;  // the fields of the last cells, until they are declared
};

// Cells that lie side by side, as most of one declaration's do. A large table is written a run at a time.
class CellRun {
 public:
  CellRun() = default;
  CellRun(const Cells& cells, std::size_t index)
      : first_(cells.addresses_[index]), size_(1), owner_(cells.owners_[index]) {}

  // Takes in one more cell, if that lies just after the run.
  bool extend(const Cells& cells, std::size_t index) noexcept {
    if (cells.owners_[index] != owner_ || cells.addresses_[index].raw != first_.raw + size_) return false;
    ++size_;
    return true;
  }

  std::size_t size() const noexcept { return size_; }

  // Sets the cells to the first size() of these values.
  void set_values(std::span<const std::uint64_t> raws) const noexcept {
    std::memcpy(first_.raw, raws.data(), size_ * sizeof(std::uint64_t));
    std::memset(first_.cause, static_cast<int>(Cause::ok), size_);
  }

  // Sets cell i of the run to `reading_of(i)`.
  template <class ReadingOf>
  void set_each(ReadingOf reading_of) const noexcept {
    // Copied, or the compiler would load them again after every store.
    const Cells::Address first = first_;
    const std::size_t size = size_;
    for (std::size_t i = 0; i < size; ++i) {
      const Reading reading = reading_of(i);
      first.raw[i] = reading.raw;
      first.cause[i] = reading.cause;
    }
  }

 private:
  Cells::Address first_{};
  std::size_t size_ = 0;
  std::shared_ptr<CellBlock> owner_;
};

}  // namespace hwtap::engine

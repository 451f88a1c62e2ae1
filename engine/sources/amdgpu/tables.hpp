// Publishes a GPU's gpu_metrics and its partitions' xcp_metrics, as one sample.
#pragma once

#include "engine/sources/amdgpu/summary.hpp"

namespace hwtap::engine::amdgpu {

class Tables {
 public:
  struct Content {
    std::string_view bytes;
    Cause cause = Cause::ok;
  };

  explicit Tables(Card card);

  // The device's table, then each partition's. Anything but ok means that nothing was written.
  Cause publish(std::span<const Content> contents, Sheet& sheet);

  // The next tables do not follow on from the last: the GPU may have been reset.
  void forget() noexcept { follows_ = false; }

  // Of the last table that the device gave.
  gpu_metrics::Revision revision() const noexcept { return parts_.front().latest.revision(); }

 private:
  struct Wire {
    gpu_metrics::Spot spot;
    bool is_signed;
    std::uint32_t place;  // among the fields, or kUndeclared
    std::uint64_t least;
    std::uint64_t most;

    Reading read(std::string_view table) const noexcept;
  };

  struct Part {
    gpu_metrics::File file;
    std::optional<unsigned> xcp;
    gpu_metrics::Shape latest;
    gpu_metrics::Shape wired;
    std::vector<Wire> declared;
    std::vector<Wire> never_set;  // most of a table is, so a metric is declared when it first has a value
  };

  static constexpr std::uint32_t kUndeclared = UINT32_MAX;

  void declare(std::span<const Content> contents, Sheet& sheet);
  void add_divisors(std::vector<Field>& fields, const std::vector<std::size_t>& per_tick);
  bool is_frozen() noexcept;

  Card card_;
  std::vector<Part> parts_;
  std::set<std::string> known_;
  std::vector<Reading> readings_;
  std::vector<Cell> cells_;
  std::optional<Summary> summary_;
  bool follows_ = false;

  // For tables with no tick counter of their own: the clock that stands in, and its units in a millisecond.
  std::uint32_t clock_ = kUndeclared;
  std::uint64_t clock_in_tick_ = 1;

  std::uint32_t timestamp_ = kUndeclared;
  Reading last_timestamp_{0, Cause::empty};
  std::int64_t moved_ns_ = 0;
};

}  // namespace hwtap::engine::amdgpu

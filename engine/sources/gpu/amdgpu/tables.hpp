// Publishes a GPU's gpu_metrics and its partitions' xcp_metrics, as one sample.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>
#include "engine/sources/gpu/amdgpu/element_run.hpp"

#include "engine/sources/gpu/amdgpu/portable_metrics.hpp"

namespace hwtap::engine::amdgpu {

// Whether a table was read, and could not be decoded.
inline bool is_damage(Cause cause) { return cause >= Cause::unknown_revision && cause <= Cause::impossible; }

class Tables {
 public:
  struct Content {
    std::string_view bytes;
    Cause cause = Cause::ok;
  };

  explicit Tables(Card card);

  // `contents` has the device's table, then each partition's. Unless the result is ok, the caller must fail
  // the sink's cells with it.
  Cause publish(std::span<const Content> contents, MetricSink& sink);

  // Says that the GPU may have been reset, so that the counters in the next tables are new baselines.
  void forget() noexcept { follows_ = false; }

  // The revision of the last table that the device gave.
  gpu_metrics::Revision revision() const noexcept { return files_.front().latest.revision(); }

 private:
  // The device's table, or one partition's.
  struct TableFile {
    gpu_metrics::File kind;
    std::optional<unsigned> xcp;
    Cause cause = Cause::empty;
    std::string padded;  // the last table that was whole
    gpu_metrics::Shape latest;
    gpu_metrics::Shape declared_shape;    // the shape that the runs were made for
    std::optional<std::size_t> stand_in;  // a cell for the failure cause, until a table has been whole
    std::vector<ElementRun> declared;
    // Firmware leaves most of a table unset, so an element is declared only when it first has a value.
    std::vector<ElementRun> never_set;
  };

  static constexpr std::uint32_t kUndeclared = UINT32_MAX;

  bool take(TableFile& file, const Content& content);
  void declare(MetricSink& sink);
  void add_divisors(std::vector<Field>& fields, const std::vector<std::size_t>& per_tick);
  bool is_frozen() noexcept;

  Card card_;
  std::vector<TableFile> files_;
  std::set<std::string> ever_set_;  // the full names of the metrics that have had a value
  Cells cells_;
  std::optional<PortableMetrics> portable_;
  bool follows_ = false;  // the last sample was whole, so this one's counters go on from it

  // For tables with no tick counter of their own: the cell of the clock that stands in for one, the cell of
  // the ticks made from it, and how many of the clock's units make a millisecond.
  std::uint32_t clock_ = kUndeclared;
  std::uint32_t elapsed_ = 0;
  std::uint64_t clock_in_tick_ = 1;

  // For is_frozen(): the firmware timestamp's cell, its last value, and when that last changed.
  std::uint32_t timestamp_ = kUndeclared;
  Reading last_timestamp_{0, Cause::empty};
  std::int64_t moved_ns_ = 0;
};

}  // namespace hwtap::engine::amdgpu

// Publishes a GPU's gpu_metrics and its partitions' xcp_metrics, as one sample.
#pragma once

#include "engine/sources/gpu/amdgpu/element_run.hpp"
#include "engine/sources/gpu/amdgpu/portable_metrics.hpp"

namespace hwtap::engine::amdgpu {

inline bool is_damage(Cause cause) { return cause >= Cause::unknown_revision && cause <= Cause::impossible; }

class Tables {
 public:
  struct Content {
    std::string_view bytes;
    Cause cause = Cause::ok;
  };

  explicit Tables(Card card);

  // The device's table, then each partition's. Unless the result is ok, the caller must fail the sheet.
  Cause publish(std::span<const Content> contents, MetricSink& sink);

  // The next tables do not follow on from the last: the GPU may have been reset.
  void forget() noexcept { follows_ = false; }

  // Of the last table that the device gave.
  gpu_metrics::Revision revision() const noexcept { return parts_.front().latest.revision(); }

 private:
  struct Part {
    gpu_metrics::File file;
    std::optional<unsigned> xcp;
    Cause cause = Cause::empty;
    std::string padded;  // the last table that was whole
    gpu_metrics::Shape latest;
    gpu_metrics::Shape declared_shape;
    std::optional<std::size_t> stand_in;  // a cell that says why, while no table has been whole
    std::vector<ElementRun> declared;
    std::vector<ElementRun>
        never_set;  // most of a table is, so a metric is declared when it first has a value
  };

  static constexpr std::uint32_t kUndeclared = UINT32_MAX;

  bool take(Part& part, const Content& content);
  void declare(MetricSink& sink);
  void add_divisors(std::vector<Field>& fields, const std::vector<std::size_t>& per_tick);
  bool is_frozen() noexcept;

  Card card_;
  std::vector<Part> parts_;
  std::set<std::string> known_;
  Cells cells_;
  std::optional<PortableMetrics> portable_;
  bool follows_ = false;

  // For tables with no tick counter of their own: the clock that stands in, and its units in a millisecond.
  std::uint32_t clock_ = kUndeclared;
  std::uint32_t elapsed_ = 0;
  std::uint64_t clock_in_tick_ = 1;

  std::uint32_t timestamp_ = kUndeclared;
  Reading last_timestamp_{0, Cause::empty};
  std::int64_t moved_ns_ = 0;
};

}  // namespace hwtap::engine::amdgpu

// One group's readings on their way to its ring: impossible gauges are refused, and counters become totals.
#pragma once

#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/probe/probe.hpp"
#include "engine/publish/counter.hpp"
#include "engine/publish/publisher.hpp"
#include "engine/publish/unit_limits.hpp"

namespace hwtap::engine {

class Group {
 public:
  Group(std::shared_ptr<RingRequest> request, std::span<const Field> fields, MetricSink::Scope scope);

  const std::string& name() const noexcept { return request_->group.name; }
  const std::shared_ptr<CellBlock>& block() const noexcept { return block_; }

  // One of the metrics, without its labels' values.
  const shm::Metric& metric(std::size_t index) const noexcept { return request_->metrics.form(index); }

  void warm() const noexcept;
  void fail(Cause cause) noexcept;

  // Whether a probe still has any of the group's cells, and so may write them.
  bool is_held() const noexcept { return block_.use_count() > 1; }

  // Whether any cell has been written since the last sample, apart from those that are superseded.
  bool was_written() noexcept;

  // Marks a metric as declared again in another group. What is written to its old cell is dropped from now
  // on.
  void supersede(std::size_t index) { superseded_.push_back(static_cast<std::uint32_t>(index)); }

  // Lets a counter that has moved here carry on from its total in the group that it left.
  void inherit(std::size_t index, const Group& other, std::size_t other_index) noexcept;

  // Takes what the source now knows of a counter's width and bound.
  void learn(std::size_t index, const Field& field) noexcept;

  // Judges the readings, publishes, and leaves every cell unwritten. True if a value failed to read.
  // With no cell written, the sample says so for good, and the group falls dormant.
  // The values of a sample that is `overdue` count towards the totals, but are not published.
  bool publish(Publisher& publisher, shm::SampleTimes times, bool overdue) noexcept;

  bool held_a_counter() const noexcept { return held_a_counter_; }

  // A dormant group's device has gone. It is not sampled, and a new segment leaves it out.
  bool dormant() const noexcept { return request_->dormant.load(std::memory_order_relaxed); }
  void wake() noexcept { request_->dormant.store(false, std::memory_order_relaxed); }

  // Gets the group a ring, unless it has one or has lately failed to get one.
  void place(Publisher& publisher, std::int64_t now_ns) noexcept;
  void displace() noexcept;

 private:
  // Neighbouring gauges that can have the same values.
  struct GaugeRun {
    std::uint32_t first;
    std::uint32_t count;
    RawRange range;
  };

  std::uint64_t eight_causes(std::size_t first) const noexcept {
    std::uint64_t eight = 0;
    std::memcpy(&eight, &causes_[first], sizeof eight);
    return eight;
  }

  std::optional<std::size_t> counter_at(std::size_t index) const noexcept;
  void drop_superseded() noexcept;
  bool all_ok() const noexcept;
  bool settle_causes() noexcept;
  bool refuse_impossible_gauges() noexcept;
  bool widen(ReadingTime time) noexcept;
  bool withhold() noexcept;
  void write(const shm::SampleTimes& times) noexcept;

  std::shared_ptr<RingRequest> request_;
  MetricSink::Scope scope_;
  std::shared_ptr<CellBlock> block_;
  std::span<std::uint64_t> raws_;  // the block's two arrays, which sampling then reaches in one step
  std::span<Cause> causes_;
  std::vector<std::uint32_t> superseded_;
  std::vector<CounterLine> counters_;
  std::vector<CounterRule> rules_;  // one for each counter, kept apart since few ticks need them
  // The counters that need their rule in this sample. It has room for all, so that sampling never allocates.
  std::vector<std::uint32_t> unusual_;
  std::vector<GaugeRun> gauges_;
  std::int64_t sampled_ns_ = 0;
  std::optional<Placement> placement_;
  std::optional<shm::RingWriter> long_ring_;
  std::int64_t next_try_ns_ = 0;
  bool held_a_counter_ = false;
};

}  // namespace hwtap::engine

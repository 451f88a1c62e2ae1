// The readings of one group, on their way to its ring.
#pragma once

#include "engine/publish/counter.hpp"
#include "engine/publish/publisher.hpp"
#include "engine/publish/unit_limits.hpp"

namespace hwtap::engine {

class Group {
 public:
  Group(std::shared_ptr<RingRequest> request, std::span<const Field> fields, MetricSink::Scope scope);

  const std::string& name() const noexcept { return request_->group.name; }
  Cell cell(std::size_t index) noexcept { return {&raws_[index], &causes_[index]}; }
  const shm::Metric& metric(std::size_t index) const noexcept { return request_->group.metrics[index]; }

  void warm() const noexcept;
  void fail(Cause cause) noexcept;

  // If the metric is a counter, it carries on from where it stood in another group.
  void inherit(std::size_t index, const Group& other, std::size_t other_index) noexcept;

  // Takes what the source now knows of a counter's width and bound.
  void learn(std::size_t index, const Field& field) noexcept;

  // Judges the readings, publishes, and leaves every cell unwritten. True if a value failed to read.
  // With no cell written, the sample says so for good, and the group falls dormant.
  // The values of a sample that is `overdue` count towards the totals, but are not published.
  bool publish(Publisher& publisher, shm::SampleTimes times, bool overdue) noexcept;

  bool held_a_counter() const noexcept { return held_; }

  bool dormant() const noexcept { return request_->dormant.load(std::memory_order_relaxed); }
  void wake() noexcept { request_->dormant.store(false, std::memory_order_relaxed); }

  // Finds a ring, unless it has one or has lately failed to.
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
  bool all_ok() const noexcept;
  bool settle_causes() noexcept;
  bool refuse_impossible_gauges() noexcept;
  bool widen(ReadingTime time) noexcept;
  bool withhold() noexcept;

  std::shared_ptr<RingRequest> request_;
  MetricSink::Scope scope_;
  std::vector<std::uint64_t> raws_;
  std::vector<Cause> causes_;  // padded to whole words
  std::vector<CounterLine> counters_;
  std::vector<CounterRule> rules_;  // one for each counter, kept apart since few ticks need them
  std::vector<std::uint32_t>
      unusual_;  // the counters that need their rule in this sample; it has room for all
  std::vector<GaugeRun> gauges_;
  std::int64_t sampled_ns_ = 0;
  std::optional<Placement> placement_;
  std::int64_t next_try_ns_ = 0;
  bool held_ = false;
};

}  // namespace hwtap::engine

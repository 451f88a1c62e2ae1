// Reads one group's ring.
#pragma once

#include <deque>

#include "consumers/stream/producer.hpp"
#include "consumers/stream/sink.hpp"
#include "shm/segment_reader.hpp"

namespace hwtap::stream {

class SampleDrain : public Drain {
 public:
  // `kept` are the positions of the metrics to hand on. It starts at the ring's last sample before `from_ns`.
  SampleDrain(const shm::SegmentReader& segment, const shm::MappedGroup& mapped,
              const std::vector<std::uint32_t>& kept, std::uint32_t number, std::int64_t from_ns, Sink& sink);

  // Copies what is new, and returns the end of the earliest such sample.
  std::int64_t collect();

  // Stops reading the ring, whose segment is about to be unmapped.
  void seal() { sealed_ = true; }
  bool is_sealed() const { return sealed_; }

  // Whether a sample begun at or after that time is still to be expected.
  bool owes_sample(std::int64_t time_ns, std::int64_t now_ns) const;

  // Whether it has values, and no sample of them has begun since that time.
  bool lacks_sample_since(std::int64_t time_ns) const {
    return !sealed_ && latest_has_value_ && latest_.begin_ns < time_ns;
  }

  // These four are as of the latest sample.
  std::int64_t period_ns() const { return period_ns_; }
  std::int64_t history_ns() const { return period_ns_ * slots_; }
  std::int64_t read_ns() const { return latest_.end_ns - latest_.begin_ns; }
  std::int64_t latest_ns() const { return latest_.end_ns; }

  std::int64_t next_ns() const override { return held_.empty() ? kNothing : held_.front().times.end_ns; }
  void deliver(std::int64_t until_ns) override;

 private:
  struct PendingSample {
    shm::SampleTimes times;
    std::int64_t period_ns = 0;
    std::uint64_t missed = 0;
    std::vector<std::uint64_t> raw;
    std::vector<shm::Cause> causes;
  };

  std::int64_t local(std::int64_t time_ns) const;
  shm::SampleTimes times_of(shm::Slot slot) const;
  std::int64_t period_at(shm::Slot slot) const;

  const shm::SegmentReader& segment_;
  shm::RingView own_ring_;
  std::vector<shm::Column> columns_;
  std::uint32_t number_;
  std::uint32_t slots_;
  std::int64_t own_period_ns_;
  std::int64_t period_ns_ = own_period_ns_;
  std::int64_t clock_offset_ns_;
  std::int64_t from_ns_;
  Sink& sink_;
  std::uint64_t next_ = 1;
  std::uint64_t missed_ = 0;
  shm::SampleTimes latest_;
  bool latest_has_value_ = false;
  bool sealed_ = false;
  std::deque<PendingSample> held_;
};

}  // namespace hwtap::stream

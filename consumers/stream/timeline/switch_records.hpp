// perf's records of one thread's switches and page faults, which its own user may have at
// perf_event_paranoid 2. The kernel overwrites the oldest, and nothing is read until a mark asks.
#pragma once

#include <array>
#include <optional>

#include "consumers/stream/timeline/mapped_ring.hpp"
#include "consumers/stream/timeline/marked_span.hpp"

namespace hwtap::stream {

class SwitchRecords {
 public:
  // The ring gets `bytes`, a power of two, or less if the limit on locked memory demands it.
  SwitchRecords(pid_t thread, std::size_t bytes);

  bool was_refused() const { return was_refused_; }

  // Nothing if perf refused, or the records began after the mark did.
  std::optional<model::MarkTimeline> timeline_of(const MarkedSpan& mark) const;

 private:
  std::array<Descriptor, 3>
      events_;  // switches and the starts of faults; the ends of minor and of major faults
  MappedRing memory_;
  bool was_refused_ = false;
  std::uint64_t fault_starts_id_ = 0;
  std::int64_t clock_offset_ns_ = 0;
  std::int64_t began_ns_ = INT64_MAX;
};

}  // namespace hwtap::stream

// Reads the array that shm/timeline_layout.h describes. Nothing is copied until a span is asked for, so the
// watched CPUs keep their cache lines, and the reader's memory does not grow.
#pragma once

#include <cstdint>
#include <vector>

#include "shm/timeline_layout.h"

namespace hwtap::stream {

using TimelineRecord = hwtap_timeline_record;

// One CPU's records that touch a span, in the order of their ends. Its current task's ends at INT64_MAX.
struct CpuExcerpt {
  unsigned cpu = 0;
  std::vector<TimelineRecord> records;
  std::int64_t lost_until_ns = 0;  // some records up to then are missing
};

class TimelineRing {
 public:
  // `memory` must outlast this.
  explicit TimelineRing(const TimelineRecord* memory);

  // How many records the whole array has, or 0 if this is no header.
  static std::size_t length_of(const hwtap_timeline_header& header);

  const hwtap_timeline_header& header() const { return header_; }

  // Times are the timeline's own.
  CpuExcerpt excerpt(unsigned cpu, std::int64_t begin_ns, std::int64_t end_ns) const;

 private:
  const TimelineRecord* memory_;
  hwtap_timeline_header header_{};
};

}  // namespace hwtap::stream

// Turns the kernel's timeline into the events that bear on one slow mark.
#pragma once

#include "consumers/stream/timeline/marked_span.hpp"
#include "consumers/stream/timeline/timeline_ring.hpp"

namespace hwtap::stream {

// All times are the timeline's own.
std::vector<model::Event> kernel_events(const TimelineRing& ring, const MarkedSpan& mark);

}  // namespace hwtap::stream

// A slow mark, as its thread's evidence is looked up.
#pragma once

#include <algorithm>
#include "consumers/model/timeline.hpp"

namespace hwtap::stream {

struct MarkedSpan {
  std::uint32_t tid = 0;  // in the follower's pid namespace, or 0 if that is not known
  std::int32_t cpu = -1;  // on which the mark was made
  std::int64_t begin_ns = 0;
  std::int64_t end_ns = 0;
};

// Hooks miss the way into the kernel and out of it, which takes up to about this long. So two interrupts or
// page faults with less time between them left the program none.
inline constexpr std::int64_t kKernelCrossingNs = 2000;

// Appends an event, or lengthens the last one if this follows straight on from it.
inline void append_joined(std::vector<model::Event>& events, model::Event event) {
  model::Event* last = events.empty() ? nullptr : &events.back();
  if (last != nullptr && last->kind == event.kind && last->cpu == event.cpu && last->who == event.who &&
      event.begin_ns >= last->begin_ns && event.begin_ns - last->end_ns < kKernelCrossingNs) {
    last->end_ns = std::max(last->end_ns, event.end_ns);
  } else {
    events.push_back(std::move(event));
  }
}

}  // namespace hwtap::stream

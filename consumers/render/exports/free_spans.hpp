// The times at which one track has no slice yet. Marks that overlap have events in common, which are drawn
// once.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>

namespace hwtap::render {

class FreeSpans {
 public:
  // Takes a span, and calls `use` with the begin and the end of each part of it that was free.
  void take(std::int64_t begin_ns, std::int64_t end_ns, const auto& use) {
    auto next = spans_.upper_bound(begin_ns);
    while (begin_ns < end_ns && next != spans_.end() && next->second < end_ns) {
      const auto [free_end_ns, free_begin_ns] = *next;
      use(std::max(begin_ns, free_begin_ns), std::min(end_ns, free_end_ns));
      if (end_ns < free_end_ns) {
        next->second = end_ns;
      } else {
        next = spans_.erase(next);
      }
      if (free_begin_ns < begin_ns) spans_.emplace_hint(next, begin_ns, free_begin_ns);
    }
    if (spans_.size() > kMostSpans) spans_.erase(spans_.begin());
  }

 private:
  // Past this the oldest count as taken.
  static constexpr std::size_t kMostSpans = 16'384;

  std::map<std::int64_t, std::int64_t> spans_{{INT64_MAX, INT64_MIN}};  // end to begin
};

}  // namespace hwtap::render

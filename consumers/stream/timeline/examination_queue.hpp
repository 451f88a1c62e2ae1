// One thread's spans, from when they are read from its ring to when they are delivered with their evidence.
#pragma once

#include <deque>

#include "consumers/stream/timeline/mark_examiner.hpp"

namespace hwtap::stream {

class ExaminationQueue {
 public:
  struct Entry {
    MarkedSpan span;
    std::optional<model::MarkTimeline> timeline;
  };

  void add(const MarkedSpan& span) { entries_.push_back({span}); }

  // Finds the evidence of each span, up to the first that ended after this time.
  void examine(MarkExaminer& examiner, std::int64_t until_ns) {
    for (; examined_ < entries_.size() && entries_[examined_].span.end_ns <= until_ns; ++examined_)
      entries_[examined_].timeline = examiner.timeline_of(entries_[examined_].span);
  }

  Entry take_first() {
    Entry first = std::move(entries_.front());
    entries_.pop_front();
    examined_ -= examined_ > 0;
    return first;
  }

  void drop_last() {
    entries_.pop_back();
    examined_ = std::min(examined_, entries_.size());
  }

 private:
  std::deque<Entry> entries_;
  std::size_t examined_ = 0;  // of those
};

}  // namespace hwtap::stream

// The times that a region, slow marks or gaps took, in a bounded size.
#pragma once

#include <cstdint>
#include <vector>

#include "consumers/render/json.hpp"

namespace hwtap::render {

class ThinnedStrip {
 public:
  struct Span {
    std::int64_t begin_us;
    std::int64_t end_us;
    bool is_partial = false;  // only some of this time was taken
  };

  // Past `most` spans, those with the least time between them become one partial span.
  explicit ThinnedStrip(std::size_t most) : most_(most) {}

  // Spans may overlap, and come in any order.
  void add(const Span& span);

  // Puts the spans in order, and brings them within the bound. Call it before write().
  void thin();

  // [time since the last span, length, 1 if it is partial or else 0, ...]
  void write(JsonWriter& json) const;

 private:
  bool try_to_join(Span& first, const Span& second) const;
  void join_neighbours();

  std::size_t most_;
  std::vector<Span> spans_;
  std::int64_t bridged_us_ = 0;  // the longest free time that may lie within a span
};

}  // namespace hwtap::render

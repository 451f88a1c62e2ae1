#include "consumers/render/report/strip.hpp"

#include <algorithm>

namespace hwtap::render {

// `second` begins no earlier than `first`.
bool ThinnedStrip::try_to_join(Span& first, const Span& second) const {
  if (second.begin_us - first.end_us > bridged_us_) return false;
  if (second.end_us <= first.end_us) return true;
  first.is_partial |= second.is_partial || second.begin_us > first.end_us;
  first.end_us = second.end_us;
  return true;
}

void ThinnedStrip::add(const Span& span) {
  if (!spans_.empty() && span.begin_us >= spans_.back().begin_us && try_to_join(spans_.back(), span)) return;
  spans_.push_back(span);
  if (spans_.size() >= 2 * most_) thin();
}

void ThinnedStrip::join_neighbours() {
  auto last = spans_.begin();
  for (auto next = last + 1; next != spans_.end(); ++next) {
    if (!try_to_join(*last, *next)) *++last = *next;
  }
  spans_.erase(last + 1, spans_.end());
}

void ThinnedStrip::thin() {
  if (spans_.empty()) return;
  std::ranges::sort(spans_, {}, [](const Span& span) { return std::pair(span.begin_us, -span.end_us); });
  join_neighbours();
  if (spans_.size() <= most_) return;
  std::vector<std::int64_t> free_us(spans_.size() - 1);
  for (std::size_t i = 0; i < free_us.size(); ++i) free_us[i] = spans_[i + 1].begin_us - spans_[i].end_us;
  const auto longest_bridged = free_us.begin() + static_cast<std::ptrdiff_t>(most_ - 1);
  std::ranges::nth_element(free_us, longest_bridged, std::greater());
  bridged_us_ = *longest_bridged;
  join_neighbours();
}

void ThinnedStrip::write(JsonWriter& json) const {
  json.begin_list();
  std::int64_t time_us = 0;
  for (const Span& span : spans_) {
    json.value(span.begin_us - time_us).value(span.end_us - span.begin_us).value(span.is_partial ? 1 : 0);
    time_us = span.end_us;
  }
  json.end();
}

}  // namespace hwtap::render

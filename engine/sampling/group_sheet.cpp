#include "engine/sampling/group_sheet.hpp"

#include <algorithm>

namespace hwtap::engine {
namespace {

bool same_meaning(const shm::Metric& a, const shm::Metric& b) {
  return a.kind == b.kind && a.scale == b.scale && a.unit == b.unit &&
         ((a.flags ^ b.flags) & shm::kSigned) == 0;
}

}  // namespace

std::vector<Cell> GroupSheet::declare(const std::string& group, std::span<const Field> fields, Scope scope) {
  std::vector<Field> added;
  std::vector<Place*> places;
  for (const Field& field : fields) {
    Place& place = places_[shm::identity(field.metric.name, field.metric.labels)];
    places.push_back(&place);
    if (place.group == nullptr || !same_meaning(place.group->metric(place.index), field.metric)) {
      place = {nullptr, added.size()};
      added.push_back(field);
    } else if (place.group->dormant()) {
      place.group->wake();
      awake_.push_back(place.group);
    }
  }
  if (!added.empty()) {
    // A divisor is an index among the fields as given.
    for (Field& field : added) {
      if (added.size() != fields.size()) field.metric.divisor = shm::kNoDivisor;
    }
    empty_.store(false, std::memory_order_relaxed);
    auto request = std::make_shared<RingRequest>();
    request->group = {names_.next(group), pace_.period};
    request->history = pace_.history;
    request->history_is_own = pace_.history_is_own;
    awake_.push_back(groups_.emplace_back(std::make_unique<Group>(std::move(request), added, scope)).get());
  }
  std::vector<Cell> cells;
  for (Place* place : places) {
    if (place->group == nullptr) place->group = groups_.back().get();
    cells.push_back(place->group->cell(place->index));
  }
  return cells;
}

void GroupSheet::fail(Cause cause) noexcept {
  for (Group* group : awake_) group->fail(cause);
}

// Readers take a new segment as a new run, so the totals of vanished devices can go too.
void GroupSheet::follow_segment() noexcept {
  generation_ = publisher_.generation();
  std::erase_if(places_, [](const auto& entry) { return entry.second.group->dormant(); });
  std::erase_if(groups_, [](const auto& group) { return group->dormant(); });
  for (Group* group : awake_) group->displace();
}

bool GroupSheet::publish(std::int64_t begin_ns, std::int64_t end_ns) noexcept {
  if (generation_ != publisher_.generation()) [[unlikely]] {
    follow_segment();
  }
  const std::int64_t end = publisher_.segment_time(end_ns);
  const shm::SampleTimes times{publisher_.segment_time(begin_ns), end, end + lifetime_ns(pace_.period)};
  bool failed = false;
  bool any_dormant = false;
  held_ = false;
  for (Group* group : awake_) {
    failed |= group->publish(publisher_, times);
    any_dormant |= group->dormant();
    held_ |= group->held_a_counter();
  }
  if (any_dormant) std::erase_if(awake_, [](const Group* group) { return group->dormant(); });
  return failed;
}

void GroupSheet::announce() noexcept {
  for (Group* group : awake_) group->place(publisher_, 0);
}

}  // namespace hwtap::engine

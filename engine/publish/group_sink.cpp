#include "engine/publish/group_sink.hpp"

#include <algorithm>
#include <utility>

#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

// Whether a metric that is declared again can keep its history.
bool same_meaning(const shm::Metric& a, const shm::Metric& b) {
  return a.kind == b.kind && a.scale == b.scale && a.unit == b.unit &&
         ((a.flags ^ b.flags) & (shm::kSigned | shm::kEnergyPart | shm::kRepeated | shm::kPrivileged)) == 0;
}

}  // namespace

Group& GroupSink::add_group(const std::string& name, std::span<const Field> fields, Scope scope) {
  empty_.store(false, std::memory_order_relaxed);
  auto request = std::make_shared<RingRequest>();
  request->group = {.name = names_.next(name),
                    .period = pace_.period,
                    .source = source_,
                    .demand_period = pace_.demand_period};
  request->task = task_;
  request->history = pace_.history;
  Group& group = *groups_.emplace_back(std::make_unique<Group>(std::move(request), fields, scope));
  // Room for every group in either list, so that publish() never allocates.
  awake_.reserve(groups_.capacity());
  watched_.reserve(groups_.capacity());
  awake_.push_back(&group);
  return group;
}

void GroupSink::wake(Group& group) noexcept {
  group.wake();
  awake_.push_back(&group);
}

Cells GroupSink::declare(const std::string& group, std::span<const Field> fields, Scope scope) {
  std::vector<Field> flagged;
  if (privileged) {
    flagged.assign(fields.begin(), fields.end());
    for (Field& field : flagged) field.metric.flags |= shm::kPrivileged;
    fields = flagged;
  }
  std::vector<Place*> places;
  places.reserve(fields.size());
  bool has_divisors = false;
  bool scattered = false;
  for (const Field& field : fields) {
    Place& place = *places.emplace_back(&places_[shm::identity(field.metric.name, field.metric.labels)]);
    if (place.group != nullptr && !same_meaning(place.group->metric(place.index), field.metric)) {
      place.group->supersede(place.index);
      place = {};
    }
    has_divisors |= field.metric.divisor != shm::kNoDivisor;
    scattered |= place.group == nullptr || place.group != places.front()->group;
  }
  // A counter and its divisor must come from one sample, so then the known metrics move as well.
  const auto moves = [&](const Place* place) {
    return place->group == nullptr || (has_divisors && scattered);
  };
  const bool all_move = std::ranges::all_of(places, moves);
  std::vector<Field> some;
  for (std::size_t i = 0; !all_move && i < fields.size(); ++i) {
    if (moves(places[i])) some.push_back(fields[i]);
  }
  const std::span<const Field> moving = all_move ? fields : some;
  Group* added = moving.empty() ? nullptr : &add_group(group, moving, scope);
  Cells cells;
  std::size_t next = 0;
  for (Place* place : places) {
    // NOLINTBEGIN(clang-analyzer-core.CallAndMessage): there is a group if any place moves
    if (moves(place)) {
      if (place->group != nullptr) {
        added->inherit(next, *place->group, place->index);
        place->group->supersede(place->index);
      }
      *place = {added, next++};
    } else if (place->group->dormant()) {
      std::erase(watched_, place->group);
      wake(*place->group);
    }
    place->group->learn(place->index, fields[cells.size()]);
    cells.push_back(place->group->block(), place->index);
    // NOLINTEND(clang-analyzer-core.CallAndMessage)
  }
  return cells;
}

void GroupSink::warm() const noexcept {
  for (const Group* group : awake_) prefetch(group, sizeof *group);
  for (const Group* group : awake_) group->warm();
}

void GroupSink::fail(Cause cause) noexcept {
  for (Group* group : awake_) group->fail(cause);
}

void GroupSink::wake_written_groups() noexcept {
  for (Group* group : watched_) {
    if (group->was_written()) wake(*group);
  }
  std::erase_if(watched_, [](const Group* group) { return !group->dormant() || !group->is_held(); });
}

// Readers take a new segment as a new run, so the totals of vanished devices can go too.
void GroupSink::follow_segment() noexcept {
  generation_ = publisher_.generation();
  const auto is_finished = [](const Group& group) { return group.dormant() && !group.is_held(); };
  std::erase_if(places_, [&](const auto& entry) { return is_finished(*entry.second.group); });
  std::erase_if(groups_, [&](const auto& group) { return is_finished(*group); });
  names_ = {};
  for (const auto& group : groups_) {
    group->displace();
    names_.next(group->name());
  }
}

bool GroupSink::publish(std::int64_t begin_ns, std::int64_t end_ns) noexcept {
  if (!watched_.empty()) [[unlikely]] {
    wake_written_groups();
  }
  if (generation_ != publisher_.generation()) [[unlikely]] {
    follow_segment();
  }
  const std::int64_t end = publisher_.segment_time(end_ns);
  const std::int64_t lifetime_ns = shm::lifetime_ns(period_.count());
  const shm::SampleTimes times{publisher_.segment_time(begin_ns), end, end + lifetime_ns};
  // If the engine was stopped within the read, its values are far older than their time would say. A device
  // that is always slow loses only its first sample.
  overdue_ = end_ns - begin_ns > lifetime_ns + 2 * std::exchange(last_read_ns_, end_ns - begin_ns);
  bool failed = false;
  bool any_dormant = false;
  held_a_counter_ = false;
  for (Group* group : awake_) {
    failed |= group->publish(publisher_, times, overdue_);
    any_dormant |= group->dormant();
    if (group->dormant() && group->is_held()) watched_.push_back(group);
    held_a_counter_ |= group->held_a_counter();
  }
  if (any_dormant) std::erase_if(awake_, [](const Group* group) { return group->dormant(); });
  return failed;
}

void GroupSink::announce() noexcept {
  for (Group* group : awake_) group->place(publisher_, 0);
}

}  // namespace hwtap::engine

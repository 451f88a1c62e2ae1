#include "engine/sampling/group.hpp"

#include <algorithm>

namespace hwtap::engine {
namespace {

constexpr std::int64_t kPlacementPauseNs = 1'000'000'000;

constexpr bool is_failure(Cause cause) {
  return cause >= Cause::missing && cause != Cause::hidden && cause != Cause::unsupported &&
         cause != Cause::too_soon;
}

}  // namespace

Group::Group(std::shared_ptr<RingRequest> request, std::span<const Field> fields, Sheet::Scope scope)
    : request_(std::move(request)),
      scope_(scope),
      raws_(fields.size()),
      causes_(shm::round_up(fields.size(), 8)) {
  for (std::uint32_t i = 0; i < fields.size(); ++i) {
    request_->group.metrics.push_back(fields[i].metric);
    if (fields[i].metric.kind == Kind::counter) counters_.push_back({i, Counter(fields[i].wrap)});
  }
  unusual_.reserve(counters_.size());
  fail(Cell::kUnwritten);
}

void Group::warm() const noexcept {
  prefetch_all(raws_, causes_, counters_);
  prefetch(&request_->dormant, 1);
  if (placement_) prefetch(placement_->ring.next_slot(), placement_->ring.shape().slot_bytes());
}

void Group::fail(Cause cause) noexcept { std::memset(causes_.data(), static_cast<int>(cause), raws_.size()); }

void Group::inherit(std::size_t index, const Group& other, std::size_t other_index) noexcept {
  const auto own = std::ranges::lower_bound(counters_, index, {}, &Tracked::index);
  if (own == counters_.end() || own->index != index) return;
  own->counter = std::ranges::lower_bound(other.counters_, other_index, {}, &Tracked::index)->counter;
}

void Group::place(Publisher& publisher, std::int64_t now_ns) noexcept {
  if (placement_ || now_ns < next_try_ns_) return;
  placement_ = publisher.place(request_);
  next_try_ns_ = now_ns + kPlacementPauseNs;
}

void Group::displace() noexcept {
  placement_.reset();
  next_try_ns_ = 0;
}

bool Group::all_ok() const noexcept {
  std::uint64_t any = 0;
  for (std::size_t i = 0; i < causes_.size(); i += 8) any |= eight_causes(i);
  return any == 0;
}

bool Group::settle_causes() noexcept {
  std::size_t unwritten = 0;
  bool failed = false;
  auto tracked = counters_.begin();
  for (std::size_t first = 0; first < causes_.size(); first += 8) {
    if (eight_causes(first) == 0) continue;
    tracked = std::ranges::lower_bound(tracked, counters_.end(), first, {}, &Tracked::index);
    for (std::size_t i = first; i < std::min(first + 8, raws_.size()); ++i) {
      Cause& cause = causes_[i];
      if (tracked != counters_.end() && tracked->index == i) {
        Counter& counter = tracked++->counter;
        if (cause == Cell::kRenewed || cause == Cause::gap)
          counter.forget();
        else if (cause > Cause::saturated)
          counter.interrupt();
      }
      unwritten += cause == Cell::kUnwritten;
      if (cause == Cell::kUnwritten) cause = Cause::gone;
      if (cause == Cell::kRenewed) cause = Cause::ok;
      if (cause > Cause::saturated) raws_[i] = 0;
      failed |= is_failure(cause);
    }
  }
  if (unwritten == raws_.size()) request_->dormant.store(true, std::memory_order_relaxed);
  return failed;
}

void Group::widen() noexcept {
  // Copies, which the stores below cannot change.
  const std::span<std::uint64_t> raws = raws_;
  const std::span<const Cause> causes = causes_;
  unusual_.clear();
  for (Tracked& one : counters_) {
    if (causes[one.index] > Cause::saturated || one.counter.follow_rise(raws[one.index])) [[likely]]
      continue;
    unusual_.push_back(&one);
  }
  bool device_reset = false;
  held_ = false;
  for (const Tracked* one : unusual_) {
    if (scope_ != Sheet::Scope::device || !one->counter.is_above(raws[one->index])) continue;
    (one->counter.was_reset(raws[one->index]) ? device_reset : held_) = true;
  }
  for (Tracked* one : unusual_)
    cell(one->index).set(one->counter.advance(cell(one->index).reading(), device_reset));
}

// False if the sample has more to say than its values, which are then taken out of it.
bool Group::withhold() noexcept {
  if (dormant()) return false;
  if (std::ranges::count(causes_, Cause::gap) == 0) return true;
  std::ranges::fill(raws_, 0);
  fail(Cause::gap);
  return false;
}

bool Group::publish(Publisher& publisher, shm::SampleTimes times, bool overdue) noexcept {
  bool failed = false;
  if (!all_ok()) {
    failed = settle_causes();
    if (dormant()) times.expiry_ns = shm::kNeverExpires;
  }
  widen();
  if (!placement_) [[unlikely]] {
    place(publisher, times.end_ns);
  }
  if (placement_ && !(overdue && withhold())) placement_->ring.publish(times, raws_, causes_);
  fail(Cell::kUnwritten);
  return failed;
}

}  // namespace hwtap::engine

#include "consumers/stream/sample_drain.hpp"

#include <algorithm>

#include "shm/clock.hpp"

namespace hwtap::stream {

SampleDrain::SampleDrain(const shm::SegmentReader& segment, const shm::MappedGroup& mapped,
                         const std::vector<std::uint32_t>& kept, std::uint32_t number, std::int64_t from_ns,
                         Sink& sink)
    : segment_(segment),
      own_ring_(mapped.ring),
      columns_(kept.size()),
      number_(number),
      slots_(mapped.shape.slots),
      own_period_ns_(mapped.group.period.count()),
      clock_offset_ns_(segment.clock_offset_ns()),
      from_ns_(from_ns),
      sink_(sink) {
  std::ranges::transform(kept, columns_.begin(),
                         [&](std::uint32_t i) { return shm::Column::at(mapped.shape, i); });
  const shm::RingView ring = segment_.history_of(own_ring_);
  const std::uint64_t head = ring.head();
  for (next_ = std::max<std::uint64_t>(head, 1); next_ >= ring.oldest(head); --next_) {
    std::int64_t end_ns = 0;
    if (!ring.read(next_, [&](shm::Slot slot) { end_ns = times_of(slot).end_ns; })) break;
    // A sample that had expired is no baseline: what was counted after it may have come before the run.
    if (end_ns <= from_ns && from_ns - end_ns > shm::lifetime_ns(period_ns_)) ++next_;
    if (end_ns <= from_ns || next_ == 1) break;
  }
}

std::int64_t SampleDrain::local(std::int64_t time_ns) const {
  return std::clamp<std::int64_t>(std::min(time_ns, kLatestNs) + clock_offset_ns_, 0, kLatestNs);
}

// The sample that says a device has gone never expires, so an old one is as true at `from_ns_`.
shm::SampleTimes SampleDrain::times_of(shm::Slot slot) const {
  const std::int64_t earliest_ns = slot.expiry_ns() == shm::kNeverExpires ? from_ns_ : 0;
  return {std::max(local(slot.begin_ns()), earliest_ns), std::max(local(slot.end_ns()), earliest_ns)};
}

// A request shortens a sample's lifetime along with its period.
std::int64_t SampleDrain::period_at(shm::Slot slot) const {
  const std::int64_t period_ns = shm::period_of(local(slot.expiry_ns()) - local(slot.end_ns()));
  return period_ns > 0 ? std::min(period_ns, own_period_ns_) : own_period_ns_;
}

std::int64_t SampleDrain::collect() {
  std::int64_t earliest_ns = kNothing;
  if (sealed_) return earliest_ns;
  const shm::RingView ring = segment_.history_of(own_ring_);
  slots_ = ring.slots();
  const std::uint64_t head = ring.head();
  if (const std::uint64_t oldest = ring.oldest(head); oldest > next_)
    missed_ += oldest - std::exchange(next_, oldest);
  for (; next_ <= head; ++next_) {
    PendingSample held{.raw = std::vector<std::uint64_t>(columns_.size()),
                       .causes = std::vector<shm::Cause>(columns_.size())};
    const bool whole = ring.read(next_, [&](shm::Slot slot) {
      held.times = times_of(slot);
      held.period_ns = period_at(slot);
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        held.causes[i] = slot.cause(columns_[i]);
        held.raw[i] = has_value(held.causes[i]) ? slot.raw(columns_[i]) : 0;
      }
    });
    if (!whole) {
      ++missed_;
      continue;
    }
    held.missed = std::exchange(missed_, 0);
    latest_ = held.times;
    period_ns_ = held.period_ns;
    latest_has_value_ = std::ranges::any_of(held.causes, has_value);
    earliest_ns = std::min(earliest_ns, latest_.end_ns);
    held_.push_back(std::move(held));
  }
  return earliest_ns;
}

bool SampleDrain::owes_sample(std::int64_t time_ns, std::int64_t now_ns) const {
  return lacks_sample_since(time_ns) && now_ns - latest_.end_ns < shm::lifetime_ns(period_ns_);
}

void SampleDrain::deliver(std::int64_t until_ns) {
  for (; next_ns() <= until_ns && !held_.empty(); held_.pop_front()) {
    const PendingSample& held = held_.front();
    sink_.sample({number_, held.times.begin_ns, held.times.end_ns, held.missed, held.raw, held.causes,
                  held.period_ns == own_period_ns_ ? 0 : held.period_ns});
  }
}

}  // namespace hwtap::stream

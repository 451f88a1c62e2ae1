#include "consumers/stream/handles/reads.hpp"

#include <algorithm>
#include <optional>

namespace hwtap::stream {
namespace {

constexpr std::uint64_t kSampleMask = (std::uint64_t{1} << kRunShift) - 1;

// Some metrics of one group, and the ring that they share.
class Selection {
 public:
  Selection(const BindingTable& table, Metrics metrics) noexcept : table_(table), metrics_(metrics) {
    for (const hwtap_metric metric : metrics) {
      const Binding* binding = table.find(metric);
      if (binding == nullptr) {
        lead_ = nullptr;
        return;
      }
      if (lead_ == nullptr || (lead_->absent && !binding->absent)) lead_ = binding;
      // Two segments mean that a refresh is halfway through the table, which is no mistake of the caller's.
      const bool same_segment = binding->alive_until_ns == lead_->alive_until_ns;
      if (!binding->absent && same_segment && binding->ring() != lead_->ring()) mixed_ = true;
    }
    if (lead_ != nullptr) ring_ = lead_->ring();
  }

  // Reads from the ring with the most history, from now on.
  void look_back() noexcept { ring_ = table_.history_of(*lead_); }
  const shm::RingView& ring() const noexcept { return ring_; }

  hwtap_status check() const noexcept {
    if (lead_ == nullptr) return HWTAP_ERROR_ARGUMENT;
    return mixed_ ? HWTAP_ERROR_GROUP : HWTAP_OK;
  }

  const Binding& lead() const noexcept { return *lead_; }

  Output row(Output out, std::size_t index) const noexcept {
    const std::size_t first = index * metrics_.size();
    return {out.values + first, out.statuses == nullptr ? nullptr : out.statuses + first};
  }

  hwtap_status fill(auto out, hwtap_status status, hwtap_value value = kNoValue) const noexcept {
    for (std::size_t i = 0; i < metrics_.size(); ++i) out.put(i, value, status);
    return status;
  }

  std::optional<shm::SampleTimes> times(std::uint64_t sample) const noexcept {
    shm::SampleTimes times;
    const bool whole = ring_.read(sample, [&](shm::Slot slot) {
      times = {slot.begin_ns(), slot.end_ns(), slot.expiry_ns()};
    });
    return whole ? std::optional(times) : std::nullopt;
  }

  // The highest status of the values, or nothing if the sample has been overwritten.
  std::optional<hwtap_status> copy(std::uint64_t sample, auto out) const noexcept {
    hwtap_status highest = HWTAP_OK;
    const bool whole = ring_.read(sample, [&](shm::Slot slot) {
      const hwtap_value blank = stamp(sample, slot.end_ns());
      for (std::size_t i = 0; i < metrics_.size(); ++i) {
        hwtap_value value = blank;
        const hwtap_status status = take(*table_.find(metrics_[i]), slot, value);
        out.put(i, value, status);
        highest = std::max(highest, status);
      }
    });
    return whole ? std::optional(highest) : std::nullopt;
  }

  hwtap_value stamp(std::uint64_t sample, std::int64_t end_ns) const noexcept {
    if (sample == 0 || lead_->absent) return kNoValue;
    return {kNoValue.value, 0, lead_->local_time(end_ns), lead_->run | sample};
  }

 private:
  hwtap_status take(const Binding& binding, shm::Slot slot, hwtap_value& value) const noexcept {
    if (binding.absent) return HWTAP_UNAVAILABLE;
    if (binding.ring() != lead_->ring()) return HWTAP_STALE;
    const shm::Cause cause = slot.cause(binding.column());
    if (cause > shm::Cause::saturated) return HWTAP_UNAVAILABLE;
    value.raw = slot.raw(binding.column());
    value.value = scaled(binding, value.raw);
    return cause == shm::Cause::ok ? HWTAP_OK : HWTAP_SATURATED;
  }

  const BindingTable& table_;
  Metrics metrics_;
  const Binding* lead_ = nullptr;
  shm::RingView ring_;
  bool mixed_ = false;
};

// The first sample in [low, high) that `reached` holds for, or high. An overwritten sample is an early one.
template <class Reached>
std::uint64_t first_sample(const Selection& selection, std::uint64_t low, std::uint64_t high,
                           Reached reached) {
  while (low < high) {
    const std::uint64_t middle = low + (high - low) / 2;
    const auto times = selection.times(middle);
    if (times && reached(*times)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

hwtap_status read_newest(const BindingTable& table, Metrics metrics, auto out) noexcept {
  const Selection selection(table, metrics);
  if (selection.check() != HWTAP_OK) return selection.fill(out, selection.check());
  const std::int64_t coarse_ns = shm::coarse_ns();
  for (int attempt = 0; attempt < shm::RingView::kAttempts; ++attempt) {
    const std::uint64_t sample = selection.lead().ring().head();
    const auto times = selection.times(sample);
    if (!times) continue;
    if (!selection.lead().is_live(coarse_ns, times->expiry_ns)) {
      return selection.fill(out, HWTAP_STALE, selection.stamp(sample, times->end_ns));
    }
    if (const auto status = selection.copy(sample, out)) return *status;
  }
  return selection.fill(out, HWTAP_STALE);
}

}  // namespace

hwtap_status read_group(const BindingTable& table, Metrics metrics, Output out) noexcept {
  return read_newest(table, metrics, out);
}

hwtap_status read_arrays(const BindingTable& table, Metrics metrics, Arrays out) noexcept {
  return read_newest(table, metrics, out);
}

hwtap_status check_group(const BindingTable& table, Metrics metrics) noexcept {
  return Selection(table, metrics).check();
}

hwtap_status read_carefully(const BindingTable& table, hwtap_metric metric, hwtap_value& out) noexcept {
  return read_group(table, {&metric, 1}, {&out, nullptr});
}

hwtap_status read_since(const BindingTable& table, Metrics metrics, std::uint64_t& cursor, Output out,
                        std::size_t capacity, Progress& progress) noexcept {
  Selection selection(table, metrics);
  if (selection.check() != HWTAP_OK) return selection.check();
  selection.look_back();
  const Binding& lead = selection.lead();
  const bool fresh = cursor == 0;
  const std::uint64_t head = selection.ring().head() & kSampleMask;
  const std::uint64_t seen = cursor & kSampleMask;
  if (!fresh && ((cursor & ~kSampleMask) != lead.run || seen > head)) {
    cursor = lead.run;
    return HWTAP_RESTARTED;
  }
  std::uint64_t next = std::max(seen + 1, selection.ring().oldest(head));
  if (!fresh) progress.lost = next - seen - 1;
  for (; !lead.absent && next <= head && progress.samples < capacity; ++next) {
    if (selection.copy(next, selection.row(out, progress.samples))) {
      ++progress.samples;
    } else if (!fresh || progress.samples > 0) {
      ++progress.lost;
    }
  }
  cursor = lead.run | (next - 1);
  if (progress.samples > 0) return HWTAP_OK;
  const auto times = selection.times(head);
  if (times && !lead.is_live(shm::coarse_ns(), times->expiry_ns)) return HWTAP_STALE;
  return lead.absent ? HWTAP_UNAVAILABLE : HWTAP_OK;
}

hwtap_status read_around(const BindingTable& table, Metrics metrics, std::int64_t time_ns,
                         Output out) noexcept {
  Selection selection(table, metrics);
  const Output second = selection.row(out, 1);
  if (selection.check() != HWTAP_OK || selection.lead().absent) {
    const hwtap_status status = selection.check() != HWTAP_OK ? selection.check() : HWTAP_UNAVAILABLE;
    selection.fill(out, status);
    return selection.fill(second, status);
  }
  selection.look_back();
  const Binding& lead = selection.lead();
  const std::uint64_t head = selection.ring().head() & kSampleMask;
  const std::uint64_t oldest = selection.ring().oldest(head);
  const std::uint64_t unfinished =
      first_sample(selection, oldest, head + 1,
                   [&](const shm::SampleTimes& times) { return lead.local_time(times.end_ns) > time_ns; });
  const std::uint64_t unbegun =
      first_sample(selection, unfinished, head + 1,
                   [&](const shm::SampleTimes& times) { return lead.local_time(times.begin_ns) >= time_ns; });
  const auto before = unfinished > oldest ? selection.copy(unfinished - 1, out) : std::nullopt;
  const auto after = unbegun <= head ? selection.copy(unbegun, second) : std::nullopt;
  if (!after) selection.fill(second, unbegun <= head ? HWTAP_TOO_OLD : HWTAP_TOO_NEW);
  if (!before) return selection.fill(out, HWTAP_TOO_OLD);
  return after ? std::max(*before, *after) : HWTAP_TOO_NEW;
}

std::uint64_t unbroken_from(const BindingTable& table, hwtap_metric metric, std::uint64_t from,
                            std::uint64_t to) noexcept {
  const Binding& binding = *table.find(metric);
  const shm::RingView ring = table.history_of(binding);
  for (std::uint64_t sequence = to; sequence > from; --sequence) {
    shm::Cause cause{};
    const auto copy = [&](shm::Slot slot) { cause = slot.cause(binding.column()); };
    if (!ring.read((sequence - 1) & kSampleMask, copy)) break;
    if (cause != shm::Cause::ok) return sequence;
  }
  return from;
}

std::int64_t latest_period_ns(const Binding& binding, std::int64_t own_period_ns) noexcept {
  std::uint64_t lifetime_ns = 0;
  const bool whole = binding.ring().read(binding.ring().head(), [&](shm::Slot slot) {
    lifetime_ns = slot.word(shm::kExpiryWord) - slot.word(shm::kEndWord);
  });
  const std::int64_t period_ns =
      shm::period_of(static_cast<std::int64_t>(std::min<std::uint64_t>(lifetime_ns, INT64_MAX)));
  return whole && period_ns > 0 ? std::min(period_ns, own_period_ns) : own_period_ns;
}

shm::Cause latest_cause(const Binding& binding) noexcept {
  shm::Cause cause{};
  const bool whole = binding.ring().read(binding.ring().head(),
                                         [&](shm::Slot slot) { cause = slot.cause(binding.column()); });
  return whole ? cause : shm::Cause::failed;
}

}  // namespace hwtap::stream

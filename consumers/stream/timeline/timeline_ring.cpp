#include "consumers/stream/timeline/timeline_ring.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <optional>

#include "base/cpu_text.hpp"

namespace hwtap::stream {
namespace {

// A record of stolen time, or the end of an interrupt, comes after the span that it bears on.
constexpr std::uint64_t kRecordsPastSpan = 64;

// A stamp is stored last, so the words are whole if it is the same on both sides of them.
std::optional<TimelineRecord> copy_of(const TimelineRecord& shared) {
  const std::uint32_t stamp = __atomic_load_n(&shared.stamp, __ATOMIC_ACQUIRE);
  std::array<std::uint64_t, sizeof shared / 8> words{};
  for (std::size_t i = 0; i < words.size(); ++i)
    words[i] = __atomic_load_n(reinterpret_cast<const std::uint64_t*>(&shared) + i, __ATOMIC_RELAXED);
  std::atomic_thread_fence(std::memory_order_acquire);
  const auto copy = std::bit_cast<TimelineRecord>(words);
  return copy.stamp == stamp && __atomic_load_n(&shared.stamp, __ATOMIC_RELAXED) == stamp
             ? std::optional(copy)
             : std::nullopt;
}

class CpuRing {
 public:
  CpuRing(const TimelineRecord* current, std::uint32_t slots) : current_(current), slots_(slots) {}

  std::uint64_t head() const { return __atomic_load_n(&current_->head, __ATOMIC_ACQUIRE); }
  std::uint64_t oldest() const { return std::max(head(), slots_) - slots_; }

  // Nothing if it is being written. Only oldest() tells whether it was overwritten meanwhile.
  std::optional<TimelineRecord> at(std::uint64_t number) const {
    const std::optional<TimelineRecord> record = copy_of(current_[1 + (number & (slots_ - 1))]);
    return record && record->stamp == static_cast<std::uint32_t>(number + 1) ? record : std::nullopt;
  }

  std::optional<TimelineRecord> current_task() const {
    constexpr int kTries = 1000;
    for (int i = 0; i < kTries; ++i) {
      if (const auto record = copy_of(*current_); record && record->stamp % 2 == 0) return record;
    }
    return std::nullopt;
  }

  // A hook that is held up writes an old time among later ones, so each record is taken with its neighbours.
  std::int64_t time_at(std::uint64_t number) const {
    std::uint64_t latest_ns = 0;
    for (std::uint64_t i = std::max<std::uint64_t>(number, 1) - 1; i <= number + 1; ++i)
      latest_ns = std::max<std::uint64_t>(latest_ns, at(i).value_or(TimelineRecord{}).end_ns);
    return static_cast<std::int64_t>(latest_ns);
  }

  // No later than the first record that ends at this time or after it.
  std::uint64_t first_from(std::int64_t time_ns, std::uint64_t low, std::uint64_t high) const {
    while (low < high) {
      const std::uint64_t middle = low + (high - low) / 2;
      if (time_at(middle) < time_ns) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

 private:
  const TimelineRecord* current_;
  std::uint64_t slots_;
};

}  // namespace

std::size_t TimelineRing::length_of(const hwtap_timeline_header& header) {
  const bool is_sound =
      header.magic == HWTAP_TIMELINE_MAGIC && header.cpus <= kMostCpus && std::has_single_bit(header.slots);
  return is_sound ? 1 + std::size_t{header.cpus} * (std::size_t{header.slots} + 1) : 0;
}

TimelineRing::TimelineRing(const TimelineRecord* memory) : memory_(memory) {
  std::memcpy(&header_, memory, sizeof header_);
}

CpuExcerpt TimelineRing::excerpt(unsigned cpu, std::int64_t begin_ns, std::int64_t end_ns) const {
  const CpuRing ring(memory_ + 1 + std::size_t{cpu} * (header_.slots + 1), header_.slots);
  const auto began_by = [](const TimelineRecord& record, std::int64_t time_ns) {
    return static_cast<std::int64_t>(record.begin_ns) <= time_ns;
  };
  // Before the head, since the record of a task's run is written before the next task becomes the current
  // one.
  std::optional<TimelineRecord> current = ring.current_task();
  if (current && !began_by(*current, end_ns)) current.reset();
  const std::uint64_t head = ring.head();
  const std::uint64_t first = ring.first_from(begin_ns, std::min(ring.oldest(), head), head);

  CpuExcerpt excerpt{cpu};
  bool has_last_task = current.has_value();
  for (std::uint64_t number = first, past = 0; number < head && !(has_last_task && past > kRecordsPastSpan);
       ++number) {
    const std::optional<TimelineRecord> record = ring.at(number);
    if (!record || static_cast<std::int64_t>(record->end_ns) < begin_ns) continue;
    const bool is_past = static_cast<std::int64_t>(record->end_ns) > end_ns;
    past += is_past;
    if (record->kind == HWTAP_TIMELINE_RAN) {
      has_last_task |= is_past;
      if (current && current->begin_ns == record->begin_ns) current.reset();
    }
    if (began_by(*record, end_ns)) excerpt.records.push_back(*record);
  }
  if (current && current->kind == HWTAP_TIMELINE_RAN) {
    current->end_ns = INT64_MAX;
    excerpt.records.push_back(*current);
  }
  // Whatever the writer has reached since may have been read half written.
  if (const std::uint64_t oldest = ring.oldest(); oldest > 0 && oldest >= first) {
    constexpr std::uint64_t kMargin = 16;
    const std::int64_t sound_ns = ring.time_at(oldest + kMargin);
    excerpt.lost_until_ns = sound_ns == 0 ? end_ns : std::min(sound_ns, end_ns);
    std::erase_if(excerpt.records, [&](const TimelineRecord& record) {
      return static_cast<std::int64_t>(record.end_ns) < sound_ns;
    });
  }
  return excerpt;
}

}  // namespace hwtap::stream

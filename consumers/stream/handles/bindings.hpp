// All that a read needs, reachable from a handle with no lock.
#pragma once

#include <hwtap/detail/quick_read.h>

#include <algorithm>
#include <deque>
#include <vector>

#include "shm/clock.hpp"
#include "shm/segment_reader.hpp"

namespace hwtap::stream {

inline constexpr int kRunShift = 52;
static_assert(HWTAP_RUN(std::uint64_t{1} << kRunShift) == 1);

static_assert(HWTAP_DETAIL_FIRST_SLOT_WORD == shm::kFirstSlotWord && shm::kGuardWord == 0 &&
              HWTAP_DETAIL_END_WORD == shm::kEndWord && HWTAP_DETAIL_EXPIRY_WORD == shm::kExpiryWord);
static_assert(HWTAP_DETAIL_COARSE_CLOCK == CLOCK_MONOTONIC_COARSE &&
              sizeof(timespec) == 2 * sizeof(std::int64_t));

// One metric in one segment. It never changes, and lasts as long as the reader.
struct alignas(64) Binding : hwtap_detail_place {
  Binding(const shm::RingView& ring, shm::Column column)
      : hwtap_detail_place{.head = reinterpret_cast<const std::uint64_t*>(ring.head_word()),
                           .slot_mask = ring.slots() - 1,
                           .slot_words = ring.slot_words(),
                           .value_word = column.value_word,
                           .cause_byte = column.cause_byte,
                           .scale = 1} {}

  void watch(const shm::Word& heartbeat) noexcept {
    alive_until_ns = reinterpret_cast<const std::uint64_t*>(&heartbeat);
  }

  shm::RingView ring() const noexcept {
    return {reinterpret_cast<const shm::Word*>(head), slot_mask + 1, std::uint64_t{8} * slot_words};
  }
  shm::Column column() const noexcept { return {value_word, cause_byte}; }

  bool is_live(std::int64_t coarse_ns, std::int64_t expiry_ns) const noexcept {
    return hwtap_detail_is_live(this, coarse_ns, expiry_ns) != 0;
  }
  std::int64_t local_time(std::int64_t time_ns) const noexcept {
    return hwtap_detail_local_time(this, time_ns);
  }
};
static_assert(sizeof(Binding) == 64);

// Handle to binding. One thread at a time may change it, beside any number of find() calls.
class BindingTable {
 public:
  const hwtap_detail_places& places() const noexcept { return places_; }

  const Binding* find(hwtap_metric handle) const noexcept {
    return hwtap_detail_has(&places_, handle) ? static_cast<const Binding*>(hwtap_detail_at(&places_, handle))
                                              : nullptr;
  }

  // The ring with the most of that binding's history.
  shm::RingView history_of(const Binding& binding) const noexcept {
    const shm::SegmentReader* segment = __atomic_load_n(&segment_, __ATOMIC_ACQUIRE);
    return segment == nullptr ? binding.ring() : segment->history_of(binding.ring());
  }

  // The segment must last as long as the table.
  void set_segment(const shm::SegmentReader& segment) noexcept {
    __atomic_store_n(&segment_, &segment, __ATOMIC_RELEASE);
  }

  // `handle` is one already set, or the next.
  void set(hwtap_metric handle, const Binding* binding) {
    const std::uint32_t size = places_.size;
    if (tables_.empty() || handle > tables_.back().size()) {
      std::vector<Entry>& larger = tables_.emplace_back(std::size_t{2} * size + 256);
      std::copy_n(places_.entries, size, larger.begin());
      __atomic_store_n(&places_.entries, larger.data(), __ATOMIC_RELEASE);
    }
    __atomic_store_n(&places_.entries[handle - 1], binding, __ATOMIC_RELEASE);
    if (handle > size) __atomic_store_n(&places_.size, handle, __ATOMIC_RELEASE);
  }

 private:
  using Entry = const hwtap_detail_place*;

  // This must be the first member, as the table is Attachment's first: the inline read looks for it there.
  hwtap_detail_places places_{.get_time =
                                  reinterpret_cast<int (*)(int, std::int64_t*)>(shm::get_time_directly)};
  const shm::SegmentReader* segment_ = nullptr;
  std::deque<std::vector<Entry>> tables_;  // outgrown ones stay: a signal handler may be in one
};

}  // namespace hwtap::stream

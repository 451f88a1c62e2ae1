// All that a read needs, reachable from a handle with no lock.
#pragma once

#include <atomic>
#include <deque>
#include <hwtap/detail/quick_read.hpp>
#include <vector>

#include "shm/clock.hpp"
#include "shm/ring.hpp"

namespace hwtap::api {

inline constexpr int kRunShift = 52;
static_assert(HWTAP_RUN(std::uint64_t{1} << kRunShift) == 1);

static_assert(detail::kFirstSlotWord == shm::kFirstSlotWord && shm::kGuardWord == 0 &&
              detail::kEndWord == shm::kEndWord && detail::kExpiryWord == shm::kExpiryWord);

// One metric in one segment. It never changes, and lasts as long as the reader.
struct alignas(64) Binding : detail::Place {
  Binding(const shm::RingView& ring, shm::Column column)
      : Place{.head = ring.head_word(),
              .slot_mask = ring.slots() - 1,
              .slot_words = ring.slot_words(),
              .value_word = column.value_word,
              .cause_byte = column.cause_byte} {}

  shm::RingView ring() const noexcept { return {head, slot_mask + 1, std::uint64_t{8} * slot_words}; }
  shm::Column column() const noexcept { return {value_word, cause_byte}; }

  bool absent = false;  // this engine has no such metric, and the ring is a stand-by that says so
};
static_assert(sizeof(Binding) == 64);

// Handle to binding. One thread at a time may change it, beside any number of find() calls.
class BindingTable {
 public:
  const detail::Places& places() const noexcept { return places_; }

  const Binding* find(hwtap_metric handle) const noexcept {
    if (handle - 1 >= places_.size.load(std::memory_order_acquire)) return nullptr;
    return static_cast<const Binding*>(places_.at(handle - 1));
  }

  // `handle` is one already set, or the next.
  void set(hwtap_metric handle, const Binding* binding) {
    const std::uint32_t size = places_.size.load(std::memory_order_relaxed);
    if (tables_.empty() || handle > tables_.back().size()) {
      std::vector<Entry>& larger = tables_.emplace_back(std::size_t{2} * size + 256);
      for (std::uint32_t i = 0; i < size; ++i) larger[i].store(places_.at(i), std::memory_order_relaxed);
      places_.entries.store(larger.data(), std::memory_order_release);
    }
    tables_.back()[handle - 1].store(binding, std::memory_order_release);
    if (handle > size) places_.size.store(handle, std::memory_order_release);
  }

 private:
  using Entry = std::atomic<const detail::Place*>;

  detail::Places places_{.get_time = shm::get_time_directly};  // first, as in its owner
  std::deque<std::vector<Entry>> tables_;  // outgrown ones stay: a signal handler may be in one
};

}  // namespace hwtap::api

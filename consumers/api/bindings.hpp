// All that a read needs, reachable from a handle with no lock.
#pragma once

#include <hwtap/hwtap.h>

#include <atomic>
#include <deque>
#include <vector>

#include "shm/ring.hpp"

namespace hwtap::api {

inline constexpr int kRunShift = 52;
static_assert(HWTAP_RUN(std::uint64_t{1} << kRunShift) == 1);

// One metric in one segment. It never changes, and lasts as long as the reader.
struct alignas(64) Binding {
  shm::RingView ring;
  shm::Column column;
  bool is_signed = false;
  bool absent = false;  // this engine has no such metric, and the ring is a stand-by that says so
  double scale = 1;
  const shm::Word* alive_until_ns = nullptr;
  std::int64_t clock_offset_ns = 0;
  std::uint64_t run = 0;  // the high bits of each sequence number
};
static_assert(sizeof(Binding) == 64);

// Handle to binding. One thread at a time may change it, beside any number of find() calls.
class BindingTable {
 public:
  const Binding* find(hwtap_metric handle) const noexcept {
    const std::uint32_t index = handle - 1;
    // Acquire, three times: each pairs with the store in set() that publishes what it leads to.
    if (index >= size_.load(std::memory_order_acquire)) return nullptr;
    return entries_.load(std::memory_order_acquire)[index].load(std::memory_order_acquire);
  }

  // `handle` is one already set, or the next.
  void set(hwtap_metric handle, const Binding* binding) {
    const std::uint32_t size = size_.load(std::memory_order_relaxed);
    if (tables_.empty() || handle > tables_.back().size()) {
      std::vector<Entry>& larger = tables_.emplace_back(std::size_t{2} * size + 256);
      for (std::uint32_t i = 0; i < size; ++i) larger[i].store(find(i + 1), std::memory_order_relaxed);
      entries_.store(larger.data(), std::memory_order_release);
    }
    tables_.back()[handle - 1].store(binding, std::memory_order_release);
    if (handle > size) size_.store(handle, std::memory_order_release);
  }

 private:
  using Entry = std::atomic<const Binding*>;

  std::atomic<std::uint32_t> size_{0};
  std::atomic<const Entry*> entries_{nullptr};
  std::deque<std::vector<Entry>> tables_;  // outgrown ones stay: a signal handler may be in one
};

}  // namespace hwtap::api

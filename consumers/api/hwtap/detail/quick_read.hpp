// Not for direct use: the usual case of hwtap_read, which hwtap.hpp compiles into its callers.
//
// So programs carry this code, and these structs never change. A library that could not fill them would leave
// its table empty, and every read would then be a call.
#pragma once

#include <hwtap/hwtap.h>

#include <atomic>
#include <cstdint>
#include <ctime>

namespace hwtap::detail {

// Where a metric's samples are. docs/segment.md describes the ring.
struct Place {
  const std::atomic<std::uint64_t>* head = nullptr;
  std::uint32_t slot_mask = 0;
  std::uint32_t slot_words = 0;
  std::uint32_t value_word = 0;
  std::uint32_t cause_byte = 0;
  double scale = 1;
  const std::atomic<std::uint64_t>* alive_until_ns = nullptr;
  std::int64_t clock_offset_ns = 0;
  std::uint64_t run = 0;  // the high bits of each sequence number
  bool is_signed = false;
};

// The first bytes of an hwtap_reader. Handle 1 is the first entry.
struct Places {
  int (*get_time)(clockid_t, timespec*) = nullptr;
  std::atomic<std::uint32_t> size{0};
  std::atomic<const std::atomic<const Place*>*> entries{nullptr};

  [[gnu::always_inline]] const Place* at(std::uint32_t index) const noexcept {
    // Acquire, here and on `size`: each pairs with the store that publishes what it leads to.
    return entries.load(std::memory_order_acquire)[index].load(std::memory_order_acquire);
  }
};

inline constexpr std::size_t kFirstSlotWord = 16;
inline constexpr std::size_t kEndWord = 2;
inline constexpr std::size_t kExpiryWord = 3;

// The coarse clock lags by a kernel tick or two, which expiries allow for.
[[gnu::always_inline]] inline bool is_live(const Place& place, std::int64_t coarse_ns,
                                           std::int64_t expiry_ns) noexcept {
  const std::int64_t now = coarse_ns - place.clock_offset_ns;
  return now < expiry_ns &&
         now < static_cast<std::int64_t>(place.alive_until_ns->load(std::memory_order_relaxed));
}

// Unsigned, so that a damaged time wraps and is no undefined behaviour.
[[gnu::always_inline]] inline std::int64_t local_time(const Place& place, std::int64_t time_ns) noexcept {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time_ns) +
                                   static_cast<std::uint64_t>(place.clock_offset_ns));
}

// False unless the status is HWTAP_OK, and sometimes even then. The barriers are those of shm/ring.hpp.
[[gnu::always_inline]] inline bool quick_read(const Places& places, hwtap_metric metric,
                                              hwtap_value& out) noexcept {
  constexpr auto relaxed = std::memory_order_relaxed;
  const std::uint32_t index = metric - 1;
  if (__builtin_expect(index >= places.size.load(std::memory_order_acquire), 0)) return false;
  timespec now;
  places.get_time(CLOCK_MONOTONIC_COARSE, &now);
  const Place& place = *places.at(index);

  const std::uint64_t sample = place.head->load(std::memory_order_acquire);
  const auto* slot = place.head + kFirstSlotWord + (sample & place.slot_mask) * place.slot_words;
  const std::uint64_t before = slot->load(std::memory_order_acquire);
  const std::uint64_t raw = slot[place.value_word].load(relaxed);
  const std::uint8_t cause =
      __atomic_load_n(reinterpret_cast<const std::uint8_t*>(slot) + place.cause_byte, __ATOMIC_RELAXED);
  const auto end_ns = static_cast<std::int64_t>(slot[kEndWord].load(relaxed));
  const auto expiry_ns = static_cast<std::int64_t>(slot[kExpiryWord].load(relaxed));
  std::atomic_thread_fence(std::memory_order_acquire);
  const std::uint64_t after = slot->load(relaxed);

  const auto number = static_cast<std::int64_t>(raw);
  if (__builtin_expect(((before ^ 2 * sample) | (after ^ before) | cause) != 0, 0) ||
      __builtin_expect(!is_live(place, now.tv_sec * 1'000'000'000 + now.tv_nsec, expiry_ns), 0) ||
      (__builtin_expect(number < 0, 0) && !place.is_signed))
    return false;
  out = {static_cast<double>(number) * place.scale, raw, local_time(place, end_ns), place.run | sample};
  return true;
}

}  // namespace hwtap::detail

#pragma once

#include "shm/clock.hpp"
#include "shm/layout.hpp"

#include <benchmark/benchmark.h>

namespace hwtap::bench {

inline constexpr auto acquire = std::memory_order_acquire;
inline constexpr auto relaxed = std::memory_order_relaxed;
inline constexpr auto release = std::memory_order_release;

// The least that a ring of seqlocks can be: no handle, no status, no scale.
struct BareRing {
  struct alignas(64) Slot {
    shm::Word guard;
    shm::Word value;
  };

  alignas(128) shm::Word head;
  alignas(128) std::array<Slot, 8> slots;

  void publish(std::uint64_t value) {
    const std::uint64_t sample = head.load(relaxed) + 1;
    Slot& slot = slots[sample % slots.size()];
    slot.guard.store(2 * sample - 1, relaxed);
    std::atomic_thread_fence(release);
    slot.value.store(value, relaxed);
    slot.guard.store(2 * sample, release);
    head.store(sample, release);
  }

  [[gnu::always_inline]] std::uint64_t read() const {
    for (;;) {
      const Slot& slot = slots[head.load(acquire) % slots.size()];
      const std::uint64_t before = slot.guard.load(acquire);
      const std::uint64_t value = slot.value.load(relaxed);
      std::atomic_thread_fence(acquire);
      if (before % 2 == 0 && slot.guard.load(relaxed) == before) return value;
    }
  }

  // The floor of a checked read.
  [[gnu::always_inline]] void read_with_clock() const {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    benchmark::DoNotOptimize(now.tv_nsec);
    benchmark::DoNotOptimize(read());
  }
};

}  // namespace hwtap::bench

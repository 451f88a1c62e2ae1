// A follower's pool of rings: one sparse memfd, in which a thread gets a ring without making a file or
// waiting for the follower. A slot is used once, and takes memory only from its first mark until its writer
// has gone.
//
//   | PoolHeader | slot 1: a MarkRing | slot 2 | ...        each kSlotBytes long
//
// The symbolic link `.pool` in the follower's directory is a notice, and is read but never followed. Its text
// is "DEVICE INODE /proc/PID/fd/N". A writer holds an open file description lock on its slots.
#pragma once

#include <fcntl.h>

#include "shm/clock.hpp"
#include "shm/marks/mark_ring.hpp"

namespace hwtap::shm {

inline constexpr const char* kPoolName = ".pool";

// A multiple of the largest page size, 64 KiB.
inline constexpr std::uint64_t kSlotBytes = round_up(sizeof(MarkRing), 1 << 16);

struct PoolHeader {
  static constexpr std::uint64_t kMagic = 0x314c4f5050415448;  // "HTAPPOL1"

  std::uint64_t magic;
  std::uint64_t last_slot;
  std::int64_t clock_offset_ns;  // of the follower's time namespace
  Word wall_gap_ns;              // as the follower last saw it
  Word claimed_slots;
  Word
      newest_slot;  // the top of a stack of rings that the follower has yet to take, linked by `earlier_slot`
};
static_assert(sizeof(PoolHeader) == 48);

inline struct flock slot_lock(std::uint64_t slot, std::uint64_t count = 1) noexcept {
  return {.l_type = F_WRLCK,
          .l_whence = SEEK_SET,
          .l_start = static_cast<off_t>(slot * kSlotBytes),
          .l_len = static_cast<off_t>(count * kSlotBytes)};
}

// The wall clock minus the monotonic one. Until the wall clock is set, it is the same to the nanosecond in
// all time namespaces that have the same offset, so a writer can learn its own offset without asking /proc.
inline std::uint64_t wall_gap_ns() noexcept {
  for (;;) {
    const std::int64_t before_ns = coarse_ns();
    const std::int64_t wall_ns = direct_ns(CLOCK_REALTIME_COARSE);
    if (coarse_ns() == before_ns) return wall_ns - before_ns;
  }
}

}  // namespace hwtap::shm

// One thread's marks, in a file of $HWTAP_MARKS or in plain memory. The thread never waits: it overwrites the
// oldest, and any number of followers read with cursors of their own.
#pragma once

#include "shm/layout.hpp"

namespace hwtap::analysis {

inline constexpr const char* kMarksVariable = "HWTAP_MARKS";

// A program may load another release of the library than the follower's, so a new layout takes a new magic,
// and followers go on reading this one.
struct MarkRing {
  static constexpr std::uint64_t kMagic = 0x314b524d50415448;  // "HTAPMRK1"
  static constexpr std::uint32_t kEntries = 1 << 15;
  static constexpr std::uint32_t kNames = 1024;
  static constexpr std::uint32_t kDeepest = 64;
  static constexpr std::uint32_t kLongestName = 255;
  static constexpr std::uint32_t kTextBytes = 1 << 16;

  enum class Kind : std::uint8_t { begin, end, slow, enter, leave };

  // One for each name within each parent. They count from 1, and never change but for the totals.
  struct Name {
    std::uint32_t parent;
    std::uint16_t text;
    std::uint16_t length;
    shm::Word calls;  // totals, so that lost marks cost no call and no time
    shm::Word time_ns;
    shm::Word wait_ns;  // while it was the innermost
  };

  struct Entry {
    shm::Word time_ns;
    shm::Word begin_ns;
    shm::Word tag;
  };

  // `detail` is a slow mark's CPU, or the id of a thread that enters.
  struct Tag {
    Kind kind;
    std::uint8_t reserved;
    std::uint16_t name;
    std::int32_t detail;
  };

  shm::Word magic;               // stored last
  std::int64_t clock_offset_ns;  // of the writer's time namespace
  std::uint32_t pid;
  std::atomic<std::uint32_t> tid;
  alignas(64) shm::Word head;  // entries written
  shm::Word refused;           // marks past a limit
  std::atomic<std::uint32_t> name_count;
  std::atomic<std::uint32_t> innermost;  // the open region, for a follower that joins late
  alignas(64) std::array<Name, kNames + 1> names;
  std::array<char, kTextBytes> text;
  std::array<Entry, kEntries> entries;
};
static_assert(sizeof(MarkRing::Tag) == 8 && sizeof(MarkRing) == 884'928);

}  // namespace hwtap::analysis

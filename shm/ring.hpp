// The seqlock ring. Every memory ordering that samples depend on is in this file. The one other copy of a
// read, which is compiled into programs, is <hwtap/detail/quick_read.h>.
#pragma once

#include <algorithm>
#include <cstring>
#include <span>

#include "shm/layout.hpp"

namespace hwtap::shm {

// Positions in a slot, in words. Causes come before values, so that three values fit one cache line.
inline constexpr std::size_t kGuardWord = 0;
inline constexpr std::size_t kBeginWord = 1;
inline constexpr std::size_t kEndWord = 2;
inline constexpr std::size_t kExpiryWord = 3;
inline constexpr std::size_t kFirstCauseWord = 4;
inline constexpr std::size_t kFirstSlotWord = kAlignment / sizeof(Word);  // counted from the head

// Samples that readers ask for would shorten a ring's history, so such a group gets a long ring as well, with
// the same samples under the same numbers. These words are counted from a head.
inline constexpr std::size_t kLongRingWord =
    1;  // in the group's own ring: bytes to the long one's head, or 0
inline constexpr std::size_t kSlotCountWord = 2;  // in a long ring

inline constexpr std::int64_t kNeverExpires = INT64_MAX;

struct RingShape {
  std::uint32_t values = 0;
  std::uint32_t slots = 0;  // a power of two

  constexpr std::uint64_t cause_words() const { return (std::uint64_t{values} + 7) / 8; }
  constexpr std::uint64_t first_value_word() const { return kFirstCauseWord + cause_words(); }
  constexpr std::uint64_t slot_bytes() const { return round_up((first_value_word() + values) * 8, 64); }
  constexpr std::uint64_t bytes() const { return round_up(kAlignment + slots * slot_bytes(), kAlignment); }
};

struct SampleTimes {
  std::int64_t begin_ns = 0;
  std::int64_t end_ns = 0;
  std::int64_t expiry_ns = 0;
};

class RingView;

// Samples count from 1. The guard of sample n is 2n - 1 while it is written, then 2n.
class RingWriter {
 public:
  RingWriter(Word* head, RingShape shape) noexcept : head_(head), shape_(shape) {}

  Word* head() const noexcept { return head_; }
  RingShape shape() const noexcept { return shape_; }

  Word* next_slot() const noexcept { return slot_of(head_->load(std::memory_order_relaxed) + 1); }

  // `causes` has shape.cause_words() * 8 entries.
  void publish(const SampleTimes& times, std::span<const std::uint64_t> values,
               std::span<const Cause> causes) const noexcept {
    constexpr auto relaxed = std::memory_order_relaxed;
    const std::uint64_t sample = head_->load(relaxed) + 1;
    Word* slot = slot_of(sample);

    slot[kGuardWord].store(2 * sample - 1, relaxed);
    // A reader that sees any new payload word must then see the odd guard, or a later one.
    std::atomic_thread_fence(std::memory_order_release);
    slot[kBeginWord].store(static_cast<std::uint64_t>(times.begin_ns), relaxed);
    slot[kEndWord].store(static_cast<std::uint64_t>(times.end_ns), relaxed);
    slot[kExpiryWord].store(static_cast<std::uint64_t>(times.expiry_ns), relaxed);
    Word* next = slot + kFirstCauseWord;
    for (std::size_t i = 0; i < causes.size(); i += 8) {
      std::uint64_t eight = 0;
      std::memcpy(&eight, &causes[i], sizeof eight);
      (next++)->store(eight, relaxed);
    }
    for (const std::uint64_t value : values) (next++)->store(value, relaxed);
    // A reader that sees the even guard must see the whole payload.
    slot[kGuardWord].store(2 * sample, std::memory_order_release);
    // A reader that sees the new head must see the even guard, so it never waits for this thread.
    head_->store(sample, std::memory_order_release);
  }

  RingView view() const noexcept;

  // Copies the samples that a shorter ring of the same group has, and this one lacks. No reader may know of
  // this ring yet.
  void catch_up(const RingView& shorter) const noexcept;

  // Sends readers to a long ring for this one's history. From now on, publish there first.
  void link(const RingWriter& longer) const noexcept {
    // Release: a reader that sees the link sees the samples that were copied.
    head_[kLongRingWord].store(static_cast<std::uint64_t>(longer.head_ - head_) * sizeof(Word),
                               std::memory_order_release);
  }

 private:
  Word* slot_of(std::uint64_t sample) const noexcept {
    return head_ + kFirstSlotWord + (sample & (shape_.slots - 1)) * (shape_.slot_bytes() / 8);
  }

  Word* head_;
  RingShape shape_;
};

// Where one metric lies in each slot of its ring.
struct Column {
  std::uint32_t value_word = 0;
  std::uint32_t cause_byte = 0;

  static constexpr Column at(RingShape shape, std::uint32_t index) {
    return {static_cast<std::uint32_t>(shape.first_value_word() + index),
            static_cast<std::uint32_t>(8 * kFirstCauseWord + index)};
  }
};

using WordPair = std::uint64_t __attribute__((vector_size(16)));

// One sample's words. What a Slot returns may be torn, unless RingView::read() then returns true.
class Slot {
 public:
  explicit Slot(const Word* words) noexcept : words_(words) {}

  std::int64_t begin_ns() const noexcept { return static_cast<std::int64_t>(word(kBeginWord)); }
  std::int64_t end_ns() const noexcept { return static_cast<std::int64_t>(word(kEndWord)); }
  std::int64_t expiry_ns() const noexcept { return static_cast<std::int64_t>(word(kExpiryWord)); }
  std::uint64_t raw(const Column& column) const noexcept { return word(column.value_word); }
  Cause cause(const Column& column) const noexcept {
    return static_cast<Cause>(
        static_cast<std::uint8_t>(word(column.cause_byte / 8) >> column.cause_byte % 8 * 8));
  }

  std::uint64_t word(std::size_t index) const noexcept {
    return words_[index].load(std::memory_order_relaxed);
  }

  // These two use vector loads, which the barriers in RingView::read() order like any others.
  WordPair pair(std::size_t first) const noexcept {
    WordPair words;
    std::memcpy(&words, static_cast<const void*>(words_ + first), sizeof words);
    return words;
  }
  void copy(std::size_t first, std::span<std::uint64_t> out) const noexcept {
    std::memcpy(out.data(), static_cast<const void*>(words_ + first), out.size_bytes());
  }

 private:
  const Word* words_;
};

class RingView {
 public:
  // A retry needs the writer to lap the whole ring during one read, so few are ever used.
  static constexpr int kAttempts = 16;

  RingView() = default;
  RingView(const Word* head, std::uint32_t slots, std::uint64_t slot_bytes) noexcept
      : head_(head), mask_(slots - 1), slot_words_(static_cast<std::uint32_t>(slot_bytes / 8)) {}

  bool operator==(const RingView& other) const noexcept { return head_ == other.head_; }
  bool operator<(const RingView& other) const noexcept { return head_ < other.head_; }

  const Word* head_word() const noexcept { return head_; }
  std::uint32_t slots() const noexcept { return mask_ + 1; }
  std::uint32_t slot_words() const noexcept { return slot_words_; }

  // The newest sample, or 0 before the first. An unwritten ring reads as a sample 0 that has expired.
  std::uint64_t head() const noexcept { return head_->load(std::memory_order_acquire); }
  std::uint64_t oldest(std::uint64_t head) const noexcept { return head > mask_ ? head - mask_ : 1; }

  // Lets `copy` take what it wants from a sample's slot. False if the slot did not hold that sample
  // throughout.
  template <class Copy>
  [[gnu::always_inline]] bool read(std::uint64_t sample, Copy&& copy) const noexcept {
    const Word* slot = head_ + kFirstSlotWord + (sample & mask_) * slot_words_;
    // Acquire: the payload is then at least as new as this guard.
    const std::uint64_t before = slot[kGuardWord].load(std::memory_order_acquire);
    copy(Slot{slot});
    // Pairs with the writer's fence: if any word came from a later sample, the guard has moved.
    std::atomic_thread_fence(std::memory_order_acquire);
    const std::uint64_t after = slot[kGuardWord].load(std::memory_order_relaxed);
    return before == 2 * sample && after == before;
  }

 private:
  const Word* head_ = nullptr;
  std::uint32_t mask_ = 0;
  std::uint32_t slot_words_ = 0;
};

inline RingView RingWriter::view() const noexcept { return {head_, shape_.slots, shape_.slot_bytes()}; }

inline void RingWriter::catch_up(const RingView& shorter) const noexcept {
  constexpr auto relaxed = std::memory_order_relaxed;
  const std::uint64_t head = shorter.head();
  for (std::uint64_t sample = std::max(head_->load(relaxed) + 1, shorter.oldest(head)); sample <= head;
       ++sample) {
    Word* slot = slot_of(sample);
    const bool whole = shorter.read(sample, [&](Slot from) {
      for (std::size_t i = kBeginWord; i < shorter.slot_words(); ++i) slot[i].store(from.word(i), relaxed);
    });
    slot[kGuardWord].store(whole ? 2 * sample : 0, relaxed);
  }
  head_->store(head, relaxed);
}

}  // namespace hwtap::shm

#include "engine/publish/ring_sizes.hpp"

#include <algorithm>
#include <bit>

namespace hwtap::engine {
namespace {

constexpr std::uint64_t kFewestSlots = 8;
constexpr std::uint64_t kMostSlots = std::uint64_t{1} << 30;
constexpr std::uint64_t kUsualRingBytes = (std::uint64_t{4} << 20) - shm::kAlignment;

// One slot makes the samples span the whole history, and another is the slot being written.
constexpr std::uint64_t kSpareSlots = 2;

std::uint64_t slots_within(std::uint64_t bytes, shm::RingShape shape) {
  return std::max(std::bit_floor(bytes / shape.slot_bytes()), kFewestSlots);
}

// A ring that is too short for its history leaves an eighth of its slots to samples on request.
Duration span_of(std::uint64_t slots, Duration period, Duration history) {
  if (static_cast<std::uint64_t>(history / period) + kSpareSlots <= slots) return history;
  return period * static_cast<std::int64_t>(slots - slots / 8 - kSpareSlots);
}

}  // namespace

std::uint32_t slots_for(const shm::Group& group, History history, std::uint64_t free_bytes) {
  const std::uint64_t bound = history.is_own ? free_bytes / 2 : std::min(kUsualRingBytes, free_bytes / 16);
  const auto wanted = std::clamp(static_cast<std::uint64_t>(history.span / group.period) + kSpareSlots,
                                 kFewestSlots, kMostSlots);
  return static_cast<std::uint32_t>(std::min(
      std::bit_ceil(wanted), slots_within(bound, {static_cast<std::uint32_t>(group.metrics.size())})));
}

std::uint64_t slots_to_keep_history(const shm::Group& group, History history, shm::RingShape own,
                                    Duration period, std::uint64_t extra_samples) {
  Duration span = span_of(own.slots, group.period, history.span);
  // A group that rests promises only the history that it would have if it never did.
  if (group.demand_period != Duration::zero() && !history.is_own)
    span = span_of(slots_within(kUsualRingBytes, own), std::max(group.demand_period, period), span);
  return static_cast<std::uint64_t>(span / period) + kSpareSlots + extra_samples;
}

}  // namespace hwtap::engine

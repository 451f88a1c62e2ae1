// How many slots a group's rings get.
#pragma once

#include <cstdint>

#include "engine/config/settings.hpp"
#include "shm/metric.hpp"
#include "shm/ring.hpp"

namespace hwtap::engine {

// How far back a group's ring should reach.
struct History {
  Duration span{};
  bool is_own = false;  // its section sets `history`, which lifts the usual bound on a ring
};

// For the group's own ring. No ring takes more than a share of what is free, so later devices get less
// history and still find room.
std::uint32_t slots_for(const shm::Group& group, History history, std::uint64_t free_bytes);

// The slots that it takes to reach back as far as the group's `own` ring was meant to, while the
// group is sampled at `period`, with `extra_samples` between its ticks.
std::uint64_t slots_to_keep_history(const shm::Group& group, History history, shm::RingShape own,
                                    Duration period, std::uint64_t extra_samples);

}  // namespace hwtap::engine

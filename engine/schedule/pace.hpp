// How often things are due: a task's samples, and a source's discoveries.
#pragma once

#include <optional>

#include "engine/probe/source.hpp"
#include "engine/publish/group_sink.hpp"

namespace hwtap::engine {

// A plan's period and history. Its own sampling settings, if it has any, stand in for its source's `section`.
Pace pace_of(const Plan& plan, const Sampling& section, const Settings& settings);

// How a source stands after a round of discovery.
struct DiscoveryRound {
  bool has_tasks = false;   // running or ended
  bool is_settled = false;  // the source has metrics, and every task has started and returned its first read
  bool root_is_live = true;
  bool engine_rests = false;
  Duration cpu_time{};  // that the discovery took
};

// The time between the source's discoveries, or nothing if it needs no more of them.
std::optional<Duration> rediscovery_period(const Source& source, const DiscoveryRound& round);

}  // namespace hwtap::engine

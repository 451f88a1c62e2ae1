// Makes the field of a network driver's statistic, for ethtool and for RDMA's hw_counters.
#pragma once

#include <string>
#include <string_view>

#include "engine/decode/statistics.hpp"
#include "engine/probe/field.hpp"
#include "shm/network_roles.hpp"

namespace hwtap::engine {

// The shortest frames on a link of 1.6 Tb/s. No adapter can lose or spoil more.
inline constexpr double kMostPacketsPerSecond = 2.4e9;

// If the counter means trouble, gives it its role and flags it. One that counts packets is bounded too.
inline void mark_if_trouble(Field& counter) {
  const shm::Role role = shm::network_role_of(counter.metric.name);
  if (role == shm::Role::none) return;
  counter.metric.role = role;
  counter.metric.flags |= shm::kDisturbance;
  // A wait for credit is counted in ticks, which are faster.
  if (role != shm::Role::send_waits && role != shm::Role::congestion_notices)
    counter.wrap.most_per_second = kMostPacketsPerSecond;
}

// `original` is the name as the driver spells it. `width` applies unless the measure implies another. The
// label `device` names a device of this `kind`.
inline Field driver_statistic(const std::string& name, const shm::Labels& labels, DeviceKind kind,
                              std::string_view original, Measure measure, Wrap width) {
  Field field{{.name = name,
               .labels = labels,
               .help = "The driver's statistic " + std::string(original),
               .device = {kind, "device"}}};
  field.wrap = measure == Measure::count_32 ? kSumOf32 : width;
  if (is_counted(measure)) {
    field.metric.kind = Kind::counter;
    mark_if_trouble(field);
  }
  if (measure == Measure::bytes) field.metric.unit = "bytes";
  if (measure == Measure::percent) {
    field.metric.unit = "percent";
    field.possible = {0, 100};
  }
  // Drivers keep a level in an int, so anything larger was negative.
  if (measure == Measure::level) field.possible = {0, INT32_MAX};
  return field;
}

}  // namespace hwtap::engine

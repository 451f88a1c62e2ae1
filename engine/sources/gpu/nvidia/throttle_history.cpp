#include "engine/sources/gpu/nvidia/throttle_history.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "engine/sources/gpu/portable.hpp"
#include "nvml/abi.hpp"

namespace hwtap::engine::nvidia {
namespace {

constexpr std::array kTimedReasons{kByPower, kByHeat, kByExternalSignal};
constexpr std::array kReasonOfTime{kByPower, kByHeat, kByHeat, kByHeat, kByExternalSignal};

// A total that rises by more than its interval and this is junk. The driver may book a stretch of time late.
constexpr std::int64_t kLatestBookingNs = 1'000'000'000;

// Less than 2 % of an interval is passed over, as it is by the finding for a run.
constexpr std::int64_t kLeastOnePartIn = 50;

}  // namespace

Reading portable_reasons(Reading mask) noexcept {
  const auto has = [&](auto... any) { return (mask.raw & (nvml::bit_of(any) | ...)) != 0; };
  using enum nvml::Reason;
  std::uint64_t found = has(sw_power_cap) && !has(idle) ? kByPower : 0;
  if (has(sw_thermal, hw_thermal)) found |= kByHeat;
  if (has(hw_power_brake)) found |= kByExternalSignal;
  if (has(hw_slowdown) && !has(hw_thermal, hw_power_brake)) found |= kByOther;
  return {found, mask.cause};
}

Reading ThrottleHistory::reasons(Reading mask, const Times& times, std::int64_t now_ns) noexcept {
  Reading found = portable_reasons(mask);
  const std::int64_t interval_ns = now_ns - last_ns_.value_or(now_ns);
  const std::int64_t least_ns = interval_ns / kLeastOnePartIn;
  const auto rise_of = [&](std::size_t i) -> std::int64_t {
    if (!last_ns_ || !times.at(i).ok() || !last_.at(i).ok()) return 0;
    // A fall comes out as a vast rise.
    const std::uint64_t rise = times.at(i).raw - last_.at(i).raw;
    return rise > static_cast<std::uint64_t>(interval_ns + kLatestBookingNs)
               ? 0
               : static_cast<std::int64_t>(rise);
  };
  // An interval of another length is probably a run's own, and what was shown before the run must not hide
  // it.
  if (4 * std::abs(interval_ns - std::exchange(last_interval_ns_, interval_ns)) > interval_ns) {
    for (std::int64_t& unshown_ns : unshown_ns_) unshown_ns = std::max<std::int64_t>(unshown_ns, 0);
  }
  for (std::size_t reason = 0; reason < kTimedReasons.size(); ++reason) {
    const std::uint64_t bit = kTimedReasons.at(reason);
    // The totals for heat overlap, so the greatest counts.
    std::int64_t rise_ns = 0;
    for (std::size_t i = 0; i < times.size(); ++i) {
      if (kReasonOfTime.at(i) == bit) rise_ns = std::max(rise_ns, rise_of(i));
    }
    std::int64_t& unshown_ns = unshown_ns_.at(reason);
    // Once a spell is over, what was shown too much of it must not hide the next.
    unshown_ns = rise_ns > least_ns ? unshown_ns + rise_ns : std::max<std::int64_t>(unshown_ns, 0);
    // An idle GPU is not throttled by its power cap, whatever the driver counts.
    if (bit == kByPower && (mask.raw & nvml::bit_of(nvml::Reason::idle)) != 0) unshown_ns = 0;
    if (unshown_ns > least_ns) found.raw |= bit;
    if ((found.raw & bit) != 0)
      unshown_ns = std::clamp(unshown_ns - interval_ns, -interval_ns, kLatestBookingNs);
  }
  last_ = times;
  last_ns_ = now_ns;
  return found;
}

}  // namespace hwtap::engine::nvidia

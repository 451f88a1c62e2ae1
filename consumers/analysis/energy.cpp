#include "consumers/analysis/energy.hpp"

#include <algorithm>

namespace hwtap::analysis {
namespace {

// A counter that is read only now and then says less of a short time than its device's power does.
const Figures& best_for(const Figures& part, const Scope& scope) {
  if (part.metric->role != Role::energy ||
      (part.known() && scope.wall_seconds >= 4 * seconds_of(part.period_ns)))
    return part;  // NOLINT(bugprone-return-const-ref-from-parameter): it is one of the scope's
  const auto found = std::ranges::find_if(scope.metrics, [&](const Figures& other) {
    return other.metric->role == Role::power && other.metric->labels == part.metric->labels &&
           other.known() && (other.period_ns < part.period_ns || !part.known());
  });
  return found == scope.metrics.end() ? part : *found;
}

}  // namespace

bool bears_on_energy(const shm::Metric& metric) {
  return (metric.flags & shm::kEnergyPart) != 0 || metric.role == Role::power;
}

Energy energy_of(const Scope& scope) {
  Energy energy;
  for (const Figures& flagged : scope.metrics) {
    if ((flagged.metric->flags & shm::kEnergyPart) == 0 || (flagged.gone && !flagged.known())) continue;
    const Figures& part = best_for(flagged, scope);
    if (part.status != Figures::Status::ok) energy.left_out.push_back(part.metric);
    if (!part.known()) continue;
    energy.joules = (energy.parts.empty() ? 0 : energy.joules) + part.within;
    energy.estimate |= part.within_is_estimate || scope.wall_seconds < seconds_of(part.period_ns);
    energy.parts.push_back({part.metric, part.within});
  }
  return energy;
}

}  // namespace hwtap::analysis

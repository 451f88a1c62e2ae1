#include "engine/schedule/pace.hpp"

#include <algorithm>

namespace hwtap::engine {

using namespace std::chrono_literals;

namespace {

constexpr Duration kSlowestRediscovery = 12s;

// A written tree changes only when somebody is waiting to see the change, so it gets no slow pace.
Duration usual_rediscovery_period(Source::Rediscovery rediscovery, const DiscoveryRound& round) {
  if (rediscovery == Source::Rediscovery::often) return 100ms;
  if (!round.root_is_live) return 1s;
  if (rediscovery != Source::Rediscovery::repeatedly) return kSlowestRediscovery;
  // Most sources find nothing on most machines, and waking for each would cost more than all the sampling.
  if (round.engine_rests) return round.has_tasks ? 4s : kSlowestRediscovery;
  return round.has_tasks ? 1s : 4s;
}

}  // namespace

Pace pace_of(const Plan& plan, const Sampling& section, const Settings& settings) {
  const Sampling& own = plan.sampling ? *plan.sampling : section;
  const Duration leisure = plan.leisurely ? 4 * plan.minimum_period : Duration::zero();
  const Duration usual =
      plan.leisurely && !settings.given_period ? std::max<Duration>(1s, leisure) : settings.period();
  const Duration period = std::min(own.period.value_or(std::max(usual, plan.minimum_period)) * plan.slowdown,
                                   plan.maximum_period);
  // The user's own entries never rest, since nothing says how soon their counters wrap.
  const bool engine_rests = settings.resting_period != Duration::zero() && !plan.sampling;
  const Duration engines_rest =
      engine_rests ? std::min(std::max(settings.resting_period, leisure), plan.maximum_period)
                   : Duration::zero();
  const Duration resting = own.period ? period : std::max({period, plan.resting_period, engines_rest});
  return {
      .period = resting,
      .history = {own.history.value_or(settings.history), own.history.has_value()},
      .demand_period = resting > period ? period : Duration::zero(),
      // Whoever makes privileged values public may have chosen a period that blunts them as a side channel.
      .minimum_period = own.is_public ? period : std::min(plan.minimum_period, period)};
}

std::optional<Duration> rediscovery_period(const Source& source, const DiscoveryRound& round) {
  const bool will_find_nothing = source.origin == Source::Origin::configuration && !round.has_tasks;
  const bool has_found_all = source.rediscovery == Source::Rediscovery::once && round.is_settled;
  if (will_find_nothing || has_found_all) return std::nullopt;
  // A costly discovery is slowed to about a thousandth of a core. A whole multiple of the usual period still
  // shares its wake-ups with the other sources.
  const Duration usual = usual_rediscovery_period(source.rediscovery, round);
  const std::int64_t most_slowdown = std::min<std::int64_t>(kSlowestRediscovery / usual, 12);
  return usual * std::clamp<std::int64_t>(1000 * round.cpu_time / usual, 1, most_slowdown);
}

}  // namespace hwtap::engine

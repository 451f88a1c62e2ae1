// Which periods a budget of CPU time can pay for, as a plain function.
#pragma once

#include <span>

#include "engine/config/settings.hpp"

namespace hwtap::engine {

// A request for one task.
struct Bid {
  Duration cost{};     // of a sample
  Duration present{};  // the period that the task has without this request
  Duration period{};   // that is wanted, and then that is granted
};

// The share of a core that sampling at `period` takes beyond sampling at `present`.
double extra_share(Duration cost, Duration present, Duration period);

// Doubles the period of the dearest bid, up to its present one, until all together fit within `share` of a
// core. So one dear task does not slow the cheap ones, and all that asked for one period still tick together.
void fit_within(std::span<Bid> bids, double share);

}  // namespace hwtap::engine

#include "engine/schedule/grants.hpp"

#include <algorithm>
#include <queue>

namespace hwtap::engine {

double extra_share(Duration cost, Duration present, Duration period) {
  const std::chrono::duration<double> seconds = cost;
  return std::max(seconds / period - seconds / present, 0.0);
}

void fit_within(std::span<Bid> bids, double share) {
  std::priority_queue<std::pair<double, Bid*>> dearest;
  double total = 0;
  const auto enter = [&](Bid& bid) {
    const double extra = extra_share(bid.cost, bid.present, bid.period);
    total += extra;
    if (extra > 0) dearest.emplace(extra, &bid);
  };
  for (Bid& bid : bids) enter(bid);
  while (total > share && !dearest.empty()) {
    const auto [extra, bid] = dearest.top();
    dearest.pop();
    total -= extra;
    bid->period = std::min(2 * bid->period, bid->present);
    enter(*bid);
  }
}

}  // namespace hwtap::engine

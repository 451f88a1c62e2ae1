#include "consumers/model/blame.hpp"

namespace hwtap::model {
namespace {

Blamed most_beyond_usual(const Blame& blame, const std::vector<BlameShare>& causes, std::uint64_t marks) {
  std::array<double, kDelays> totals{};
  for (const BlameShare& share : causes)
    totals.at(static_cast<std::size_t>(share.what.cause)) += static_cast<double>(share.time_ns);
  const auto excess_of = [&](const BlameShare& share) {
    const auto cause = static_cast<std::size_t>(share.what.cause);
    const double usual = static_cast<double>(marks) * static_cast<double>(blame.usual_by_cause_ns.at(cause));
    // One cause may have several names, each of which has its part of the usual time.
    return static_cast<double>(share.time_ns) * (1 - usual / std::max(totals.at(cause), 1.0));
  };
  return causes.empty() ? Blamed() : std::ranges::max_element(causes, {}, excess_of)->what;
}

}  // namespace

Blamed main_cause(const Blame& blame, const WorstMark& mark) {
  return most_beyond_usual(blame, mark.causes, 1);
}
Blamed main_cause(const Blame& blame) {
  return most_beyond_usual(blame, blame.causes, blame.durations.count);
}

}  // namespace hwtap::model

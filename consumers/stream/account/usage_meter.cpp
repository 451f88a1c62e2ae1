#include "consumers/stream/account/usage_meter.hpp"

namespace hwtap::stream {

void UsageMeter::add(const ThreadStep& step) {
  steps_.push_back(step);
  if (step.allowed != nullptr && affinities_.insert(step.allowed).second) give(*step.allowed);
}

model::Usage UsageMeter::close(ProcessTree& tree, const Cpus& usable, std::int64_t begin_ns,
                               std::int64_t end_ns, bool is_last) {
  model::Usage usage{.begin_ns = begin_ns, .end_ns = end_ns, .totals = tree.totals(part_)};
  const std::int64_t unseen_ns =
      std::max<std::int64_t>(usage.totals.cpu_ns() - tree.seen_ns(part_) - unseen_ns_, 0);
  const std::vector<ThreadStep> unseen = unseen_work_.estimate(steps_, unseen_ns, end_ns - begin_ns);
  // With nowhere to put it yet, it is left for a later interval.
  if (!unseen.empty() || is_last) unseen_ns_ += unseen_ns;
  for (const ThreadStep& step : unseen) estimated_wait_ns_ += step.wait_ns;
  usage.unseen_ns = unseen_ns_;
  usage.totals.wait_ns += estimated_wait_ns_;
  place_loads(std::exchange(steps_, {}), unseen, usable, usage);
  tree.describe(usage, part_);
  usage.cpu_count = static_cast<std::uint32_t>(given_.size());
  return usage;
}

}  // namespace hwtap::stream

#include "consumers/analysis/job/rank_balance.hpp"

namespace hwtap::analysis {
namespace {

constexpr std::size_t kMostExamples = 16;

// Less is within what equal ranks differ by, on cores that share caches and a budget of power.
bool is_worth_winning(double seconds, const JobTotals& job) {
  return seconds >= std::max(0.1, 0.1 * job.seconds());
}

bool is_on_ranks_device(const Finding& finding, const Rank& rank) {
  const Device& device = finding.device;
  if (device.kind == DeviceKind::gpu) return std::ranges::count(rank.gpus, device.address) > 0;
  if (finding.symptom != Finding::Symptom::core_too_hot && finding.symptom != Finding::Symptom::clock_limited)
    return true;
  return std::ranges::any_of(rank.cpus, [&](unsigned cpu) { return std::to_string(cpu) == device.id; });
}

// What may have slowed the rank by more than it measured itself.
std::optional<FindingKind> hidden_brake_of(const RankSummary& rank, const Summary& node) {
  using enum FindingKind;
  // Its first thread waits for the others, which it cannot tell from work.
  const bool has_busy_threads =
      rank.account && seconds_of(rank.account->totals.cpu_ns()) + seconds_of(rank.account->totals.wait_ns) >
                          1.3 * rank.seconds();
  for (const Finding& finding : node.findings) {
    const FindingKind kind = finding.kind;
    const bool slows = is_of_waiting(finding) ? has_busy_threads && finding.ranks.contains(rank.rank)
                                              : kind == cpu_throttling || kind == gpu_throttling ||
                                                    kind == pcie_link || kind == steal || kind == swapping ||
                                                    kind == binding || kind == other_processes ||
                                                    finding.symptom == Finding::Symptom::memory_limit_reached;
    if (slows && is_on_ranks_device(finding, rank)) return kind;
  }
  return std::nullopt;
}

// The innermost region that has most of the time to be won.
std::vector<std::string> region_behind(double seconds, const JobTotals& job) {
  std::vector<std::string> found;
  for (const auto& [path, region] : job.regions) {
    const Spread& outside = region.outside_seconds;
    if (outside.max - outside.total / static_cast<double>(job.ranks()) >= 0.7 * seconds &&
        path.size() > found.size())
      found = path;
  }
  return found;
}

}  // namespace

void RankBalance::add(const Summary& node) {
  hosts_.push_back(node.start.host);
  for (const RankSummary& rank : node.ranks) {
    if (rank.time_ns == 0) continue;
    const double outside = rank.outside_seconds();
    entries_.push_back({rank.rank, static_cast<std::uint32_t>(hosts_.size() - 1), static_cast<float>(outside),
                        static_cast<float>(rank.lost_seconds), hidden_brake_of(rank, node)});
    slowed_ += entries_.back().slowed_by.has_value();
    const auto place = std::ranges::upper_bound(
        examples_, outside, std::greater(), [](const Example& one) { return one.rank.outside_seconds(); });
    const auto middle = static_cast<std::ptrdiff_t>(kMostExamples / 2);
    if (examples_.size() == kMostExamples && place - examples_.begin() == middle) continue;
    examples_.insert(place, {node.start.host, rank});
    if (examples_.size() > kMostExamples) examples_.erase(examples_.begin() + middle);
  }
}

bool RankBalance::can_judge(const JobTotals& job) {
  return !(job.whole.rank_seconds.min < 0.95 * job.whole.rank_seconds.max - 0.05);
}

JobFinding RankBalance::finding_of(JobFinding::Form form, const Entry& slowest, const auto& is_late) const {
  JobFinding found{
      .form = form, .finding = {.kind = FindingKind::imbalance}, .worst_host = hosts_[slowest.node]};
  std::optional<std::uint32_t> last_node;
  for (const Entry& entry : entries_) {
    if (!is_late(entry)) continue;
    found.ranks.add(entry.rank);
    if (std::exchange(last_node, entry.node) != entry.node) found.hosts.add(hosts_[entry.node]);
  }
  found.late.lost_seconds = slowest.lost;
  for (const Example& one : examples_) {
    if (one.rank.rank == slowest.rank) found.late.split = one.rank.split.value_or(RankSplit());
  }
  return found;
}

std::optional<JobFinding> RankBalance::imbalance(const JobTotals& job) const {
  const Entry* slowest = nullptr;
  double total = 0;
  double count = 0;
  for (const Entry& entry : entries_) {
    if (is_slowed(entry)) continue;
    total += entry.work();
    ++count;
    if (slowest == nullptr || entry.work() > slowest->work()) slowest = &entry;
  }
  if (slowest == nullptr) return std::nullopt;
  const double mean = total / count;
  const double gain = slowest->work() - mean;
  if (!is_worth_winning(gain, job)) return std::nullopt;
  JobFinding found = finding_of(JobFinding::Form::imbalance, *slowest, [&](const Entry& entry) {
    return !is_slowed(entry) && entry.work() >= mean + gain / 2;
  });
  found.finding.seconds = gain;
  found.late.seconds = slowest->work();
  found.late.mean_seconds = mean;
  found.late.region = region_behind(gain, job);
  return found;
}

std::optional<JobFinding> RankBalance::held_up(const JobTotals& job) const {
  const Spread& outside = job.whole.outside_seconds;
  const auto is_held_up = [&](const Entry& entry) {
    const double excess = entry.outside - outside.mean();
    return excess >= (outside.max - outside.mean()) / 2 && (is_slowed(entry) || entry.lost >= excess / 2);
  };
  const Entry* slowest = nullptr;
  for (const Entry& entry : entries_) {
    if (is_held_up(entry) && (slowest == nullptr || entry.outside > slowest->outside)) slowest = &entry;
  }
  if (slowest == nullptr || !is_worth_winning(slowest->outside - outside.mean(), job)) return std::nullopt;
  JobFinding found = finding_of(JobFinding::Form::held_up, *slowest, is_held_up);
  found.finding.seconds = slowest->outside - outside.mean();
  found.late.seconds = slowest->outside;
  found.late.mean_seconds = outside.mean();
  if (slowest->lost < found.finding.seconds / 2) found.late.cause = slowest->slowed_by;
  return found;
}

std::vector<JobFinding> RankBalance::findings(const JobTotals& job) const {
  std::vector<JobFinding> found;
  if (entries_.size() < 2 || !can_judge(job)) return found;
  for (std::optional<JobFinding> one : {imbalance(job), held_up(job)}) {
    if (!one) continue;
    one->finding.share = one->finding.seconds / job.seconds();
    found.push_back(std::move(*one));
  }
  return found;
}

}  // namespace hwtap::analysis

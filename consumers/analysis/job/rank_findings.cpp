#include "consumers/analysis/job/rank_findings.hpp"

namespace hwtap::analysis {
namespace {

constexpr std::size_t kMostDistinct = 24;

double harm_of(const Finding& finding) {
  return finding.symptom == Finding::Symptom::memory_grew ? finding.level - finding.reference
                                                          : finding.seconds;
}

// Ranks with time to spare lose only the time in which they would have spun in MPI. That costs the job
// nothing, unless it keeps the slowest rank waiting.
bool is_harmless(const JobFinding& group, const JobTotals& job) {
  return is_of_waiting(group.finding) && group.late.seconds < 0.8 * job.whole.outside_seconds.max &&
         efficiency_of(job.whole, job).communication >= 0.9;
}

}  // namespace

void RankFindings::add(const Summary& node) {
  for (const Finding& one : node.findings) {
    if (one.ranks.empty()) continue;
    hosts_[one.kind].add(node.start.host);
    const std::pair key(one.symptom, one.culprits.empty() ? "" : one.culprits[0].who.name);
    if (!alike_.contains(key) && !key.second.empty() && alike_.size() >= kMostDistinct) {
      overflowed_.insert(one.kind);
      continue;
    }
    const auto [place, is_new] = alike_.try_emplace(key, JobFinding{JobFinding::Form::on_ranks});
    JobFinding& group = place->second;
    if (is_new || harm_of(one) > harm_of(group.finding)) {
      group.finding = one;
      group.worst_host = node.start.host;
    }
    group.hosts.add(node.start.host);
    for (const unsigned rank : one.ranks) group.ranks.add(rank);
    for (const RankSummary& rank : node.ranks) {
      if (one.ranks.contains(rank.rank))
        group.late.seconds = std::max(group.late.seconds, rank.outside_seconds());
    }
  }
}

std::vector<JobFinding> RankFindings::findings(const JobTotals& job, std::uint64_t nodes) const {
  std::vector<JobFinding> found;
  found.reserve(alike_.size() + overflowed_.size());
  for (const auto& [key, group] : alike_) {
    if (!is_harmless(group, job)) found.push_back(group);
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const JobFinding& one) { return std::fmax(one.finding.share, 0); });
  for (const FindingKind kind : overflowed_)
    found.push_back({.form = JobFinding::Form::in_all,
                     .finding = {.kind = kind},
                     .hosts = hosts_.at(kind),
                     .nodes = nodes});
  return found;
}

}  // namespace hwtap::analysis

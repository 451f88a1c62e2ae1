#include "consumers/analysis/job/odd_nodes.hpp"

#include <algorithm>
#include <cmath>

namespace hwtap::analysis {
namespace {

constexpr std::size_t kMostRaised = 8;

// The share of their time that a node's ranks spent in MPI.
double mpi_share_of(const Summary& node) {
  double mpi_seconds = 0;
  double seconds = 0;
  for (const RankSummary& rank : node.ranks) {
    mpi_seconds += rank.seconds() - rank.outside_seconds();
    seconds += seconds_of(rank.time_ns);
  }
  return seconds > 0 ? mpi_seconds / seconds : kNoNumber;
}

}  // namespace

void OddNodes::add(const Summary& node) {
  const std::string& host = node.start.host;
  const double mpi_share = mpi_share_of(node);
  ++nodes_;
  if (std::isfinite(mpi_share)) mpi_shares_.emplace_back(mpi_share, host);
  std::set<FindingKind> counted;
  for (const Finding& one : node.findings) {
    if (!one.ranks.empty()) continue;
    OfKind& kind = kinds_[one.kind];
    if (counted.insert(one.kind).second) {
      kind.hosts.add(host);
      kind.mpi_share_sum += mpi_share;
    }
    kind.first.push_back({one, host, mpi_share});
    std::ranges::stable_sort(kind.first, {},
                             [](const Raised& raised) { return std::fmax(raised.mpi_share, 0); });
    kind.first.resize(std::min(kind.first.size(), kMostRaised));
  }
  for (const Unchecked& one : node.not_checked)
    unchecked_nodes_[one.kind] += counted.insert(one.kind).second ? 1 : 0;
}

// Ranks that spend little time in MPI, while those of a usual node spend much, are the ones being waited for.
std::optional<JobFinding> OddNodes::straggler(double job_seconds) const {
  if (mpi_shares_.size() < 2) return std::nullopt;
  std::vector shares = mpi_shares_;
  std::ranges::sort(shares);
  const double usual = shares[shares.size() / 2].first;
  JobFinding late{
      .form = JobFinding::Form::straggler, .mpi_share = shares[0].first, .others_mpi_share = usual};
  for (const auto& [share, host] : shares) {
    if (usual - share >= 0.2 && share <= usual / 2 && (usual - share) * job_seconds >= 0.1)
      late.hosts.add(host);
  }
  return late.hosts.count == 0 ? std::nullopt : std::optional(late);
}

std::vector<JobFinding> OddNodes::findings() const {
  using Rarity = JobFinding::Rarity;
  double all_shares = 0;
  for (const auto& [share, host] : mpi_shares_) all_shares += share;
  std::vector<JobFinding> found;
  for (const auto& [kind, had] : kinds_) {
    const std::uint64_t spared = nodes_ - had.hosts.count;
    const double others_share = (all_shares - had.mpi_share_sum) / static_cast<double>(spared);
    const std::uint64_t unchecked = unchecked_nodes_.contains(kind) ? unchecked_nodes_.at(kind) : 0;
    std::set<std::string> told;
    for (const Raised& one : had.first) {
      JobFinding& raised =
          found.emplace_back(JobFinding{JobFinding::Form::on_node, one.finding, {1, {one.host}}});
      if (had.hosts.count == 1 && spared > unchecked)
        raised.rarity = unchecked + failed_ == 0 ? Rarity::on_no_other_node : Rarity::on_no_other_checked;
      if (spared > 0 && others_share - one.mpi_share >= 0.1) {
        raised.mpi_share = one.mpi_share;
        raised.others_mpi_share = others_share;
      }
      told.insert(one.host);
    }
    if (had.hosts.count > told.size())
      found.push_back({JobFinding::Form::in_all, {.kind = kind}, had.hosts, Rarity::not_known, nodes_});
  }
  // The rarest kinds of finding come first, since they best explain why one node differs.
  std::ranges::stable_sort(found, {},
                           [&](const JobFinding& one) { return kinds_.at(one.finding.kind).hosts.count; });
  return found;
}

}  // namespace hwtap::analysis

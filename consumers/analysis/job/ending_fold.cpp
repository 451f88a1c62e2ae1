#include "consumers/analysis/job/ending_fold.hpp"

#include <csignal>

namespace hwtap::analysis {
namespace {

using Fate = RankState::Fate;

// An end is seen only once the process has let go of its memory, and a busy node's helper sees it later
// still.
constexpr std::int64_t kAsGoodAsFirstNs = 250'000'000;

// A launcher ends the other ranks by SIGTERM or SIGKILL, and one that loses its peer exits with an error.
int suspicion_of(const JobEnding::First& end) {
  const RankState& state = end.state;
  if (state.fate == Fate::aborted) return 7;
  // A rank whose peer has died may fail too.
  if (state.fate == Fate::failed) return 2;
  if (state.fate == Fate::swept && !end.lacked_memory) return -1;
  if (end.lacked_memory) return 6;
  if (state.fate == Fate::signalled && state.code != SIGTERM && state.code != SIGKILL)
    return state.call.empty() ? 5 : 4;
  if (state.fate == Fate::exited && state.call.empty()) return 3;
  return state.fate == Fate::signalled && state.code == SIGKILL ? 3 : 0;
}

bool has_lost_tasks(const Summary& node) {
  return std::ranges::any_of(node.findings, [](const Finding& one) {
    return one.symptom == Finding::Symptom::group_lost_tasks ||
           one.symptom == Finding::Symptom::command_killed;
  });
}

}  // namespace

void EndingFold::add(const Summary& node) {
  // Of a node's ranks, the kernel kills the largest first.
  const RankSummary* victim = nullptr;
  const auto bytes_of = [](const RankSummary& rank) {
    return rank.account ? rank.account->max_rss_bytes : 0;
  };
  for (const RankSummary& rank : node.ranks) {
    const bool may_be = rank.last.fate == Fate::vanished || rank.last.fate == Fate::swept ||
                        (rank.last.fate == Fate::signalled && rank.last.code == SIGKILL);
    if (may_be && (victim == nullptr || bytes_of(rank) > bytes_of(*victim))) victim = &rank;
  }
  if (!has_lost_tasks(node)) victim = nullptr;

  for (const RankSummary& rank : node.ranks) {
    const RankState& state = rank.last;
    if (state.fate == Fate::finalized) continue;
    has_unfinalized_ = true;
    constexpr std::size_t kMostCalls = 512;
    // A rank whose progress could not be seen has no age.
    if (state.age_ns > 0 && (ending_.by_call.size() < kMostCalls || ending_.by_call.contains(state.call)))
      ending_.by_call[state.call].add(rank.rank);
    if (state.fate == Fate::running) continue;
    const JobEnding::First end{rank.rank, node.start.host, state, &rank == victim};
    const auto [known, is_new] = earliest_.try_emplace(suspicion_of(end), end);
    if (state.age_ns < known->second.state.age_ns) known->second = end;
  }
}

std::optional<JobEnding> EndingFold::ending() const {
  if (!has_unfinalized_) return std::nullopt;
  JobEnding ending = ending_;
  std::int64_t first_ns = kLatestNs;
  for (const auto& [suspicion, end] : earliest_) first_ns = std::min(first_ns, end.state.age_ns);
  for (const auto& [suspicion, end] : earliest_) {
    if (end.state.age_ns <= first_ns + kAsGoodAsFirstNs) ending.first = end;
  }
  return ending;
}

}  // namespace hwtap::analysis

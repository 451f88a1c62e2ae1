#include "consumers/analysis/job/rank_fold.hpp"

namespace hwtap::analysis {

void RankFold::rank(const Rank& rank) {
  RankSummary& summary = ranks_[rank.rank].summary;
  static_cast<Rank&>(summary) = rank;
  // These totals are all that there is of a rank whose progress could not be seen.
  if (rank.time_ns == 0 || summary.last.fate == RankState::Fate::finalized) return;
  summary.last = {.rank = rank.rank,
                  .age_ns = rank.time_ns,
                  .mpi_ns = rank.mpi_ns,
                  .inside_ns = std::min(rank.mpi_ns, rank.time_ns),
                  .calls = rank.calls,
                  .fate = RankState::Fate::finalized};
}

void RankFold::state(const RankState& state) {
  const auto known = ranks_.find(state.rank);
  if (known == ranks_.end()) return;
  RankSummary& summary = known->second.summary;
  add_functions(summary.functions, state.functions);
  summary.last = state;
  summary.last.functions = {};
  summary.time_ns = state.age_ns;
  summary.mpi_ns = state.mpi_ns;
  summary.calls = state.calls;
}

void RankFold::usage(const RankUsage& usage) {
  const auto known = ranks_.find(usage.rank);
  if (known == ranks_.end()) return;
  std::optional<AccountFold>& account = known->second.account;
  (account ? *account : account.emplace()).add(usage.usage);
}

std::set<unsigned> RankFold::cpus() const {
  std::set<unsigned> all;
  for (const auto& [number, rank] : ranks_) all.insert(rank.summary.cpus.begin(), rank.summary.cpus.end());
  return all;
}

RankEvidence RankFold::evidence() {
  RankEvidence all;
  for (auto& [number, rank] : ranks_) {
    if (!rank.account) continue;
    if (auto evidence = rank.account->finish(rank.summary.seconds()))
      all.emplace(number, std::move(*evidence));
  }
  return all;
}

std::vector<RankSummary> RankFold::summaries(const RankEvidence& evidence, const Summary& node) {
  const TimeSplit whole = node.account ? node.account->split : TimeSplit();
  const double throttled_share =
      whole.throttled > 0 ? whole.throttled / (whole.throttled + whole.waiting_for_cpu) : 0;
  std::vector<RankSummary> all;
  for (auto& [number, folded] : ranks_) {
    RankSummary& rank = all.emplace_back(std::move(folded.summary));
    std::ranges::stable_sort(rank.functions, std::greater(), &MpiFunction::time_ns);
    const auto own = evidence.find(number);
    if (own == evidence.end()) continue;
    rank.account = own->second.account;
    if (own->second.sees_threads() && own->second.seconds > 0)
      split_ranks_time(rank, own->second.account.split, throttled_share);
  }
  return all;
}

void split_ranks_time(RankSummary& rank, const TimeSplit& account, double throttled_share) {
  const RankState& state = rank.last;
  const double seconds = rank.seconds();
  const double outside = rank.outside_seconds();
  const double inside = seconds - outside;
  const double waited = account.waiting_for_cpu + account.throttled;

  // Where the rank did not measure what it lost outside MPI, it is taken to have lost its usual share there.
  const double unmeasured = std::clamp(seconds - seconds_of(state.measured_ns), 0.0, outside);
  const double preempted = seconds_of(state.preempted_ns) + (seconds > 0 ? waited * unmeasured / seconds : 0);
  const double asleep = std::min(seconds_of(state.asleep_ns) + unmeasured, outside);

  // The first thread also sleeps while others compute, so only the account can say that the rank was idle.
  RankSplit& split = rank.split.emplace();
  split.io = std::min(account.io, asleep);
  split.blocked = std::min(account.blocked, asleep - split.io);
  const double awake = outside - split.io - split.blocked;
  const double woken_late = std::max(seconds_of(state.asleep_ns) - split.io - split.blocked, 0.0);
  rank.lost_seconds = std::min(std::max(std::min(preempted + woken_late, waited), waited - inside), awake);
  split.computing = awake - rank.lost_seconds;

  const double waited_inside = std::clamp(waited - rank.lost_seconds, 0.0, inside);
  const double file_share = inside > 0 ? std::min(seconds_of(state.file_ns) / inside, 1.0) : 0;
  split.mpi = (inside - waited_inside) * (1 - file_share);
  split.io += (inside - waited_inside) * file_share;
  split.throttled = (rank.lost_seconds + waited_inside) * throttled_share;
  split.waiting_for_cpu = (rank.lost_seconds + waited_inside) * (1 - throttled_share);
}

}  // namespace hwtap::analysis

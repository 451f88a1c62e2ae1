// Folds the records of a node's ranks into each one's account, functions and split of time.
#pragma once

#include "consumers/analysis/account/account_fold.hpp"
#include "consumers/model/summary.hpp"

namespace hwtap::analysis {

class RankFold {
 public:
  // The other two ignore a rank that this has not announced.
  void rank(const Rank& rank);
  void state(const RankState& state);
  void usage(const RankUsage& usage);

  // Those that any rank may use.
  std::set<unsigned> cpus() const;

  // Of the ranks that have an account. Call it once, and then summaries(), with the node's own account done.
  RankEvidence evidence();
  std::vector<RankSummary> summaries(const RankEvidence& evidence, const Summary& node);

 private:
  struct Folded {
    RankSummary summary;
    std::optional<AccountFold> account;
  };

  std::map<std::uint32_t, Folded> ranks_;
};

// Divides a rank's time, from its own measure of its time in MPI and the kernel's account of its threads.
// `throttled_share` is the part of the node's waits for a CPU that a quota caused.
void split_ranks_time(RankSummary& rank, const TimeSplit& account, double throttled_share);

}  // namespace hwtap::analysis

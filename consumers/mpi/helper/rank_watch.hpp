// Watches a node's ranks from outside: their progress, from their ledgers, and how each of them ends.
#pragma once

#include "consumers/mpi/helper/keeper.hpp"
#include "consumers/mpi/helper/ledger_reader.hpp"
#include "consumers/stream/account/process_tree.hpp"
#include "consumers/stream/marks/mark_feed.hpp"

namespace hwtap::mpi {

class RankWatch {
 public:
  explicit RankWatch(std::uint64_t key) : key_(key) {}

  // Leaves out a rank whose ledger is out of reach. Its pid may then be no pid of this namespace.
  void add(const model::Rank& rank, int ledger_descriptor, KeeperAddress keeper);

  std::vector<stream::RankProcess> processes() const;

  // Each becomes readable when a rank has gone.
  std::vector<int> descriptors() const;

  // Returns whether a rank has newly gone, or has begun to abort the job.
  bool notice_ends();
  bool have_all_gone() const;
  bool have_all_finalized() const;

  // As a shell would give it, of the rank that ended first. Nothing while all are running.
  std::optional<int> status() const { return status_; }

  // Whether some rank ended otherwise than by a signal with which a job is stopped from outside.
  bool has_cause() const { return has_cause_; }

  // Lets the launcher see the ends that have been noticed. With `all`, it holds no rank back any more.
  void release(bool all);

  // Gives the sink the state of each rank whose end it has not yet been told.
  void tell(stream::Sink& sink, bool with_functions);

  // Gives it each rank's calls within each region.
  void tell_regions(stream::Sink& sink, stream::MarkFeed& marks) const;

  // Whether some calls had no room in a ledger to be counted in their regions.
  bool lacks_regions() const;

  // Whether a process of this machine is a rank of the same job.
  bool is_fellow(pid_t process);

 private:
  struct Watched {
    stream::RankProcess process;
    LedgerReader ledger;
    Descriptor handle;  // none before Linux 5.3
    stream::TaskFile stat_file;
    Descriptor keeper;
    pid_t keeper_pid = 0;
    std::uint64_t gone_ticks = 0;
    std::optional<int> wait_status;
    bool has_aborted = false;
    bool has_failed = false;
    bool was_swept = false;
    bool is_told = false;  // its end
  };

  bool notice_end(Watched& rank, bool& may_linger);

  std::uint64_t key_;
  std::vector<Watched> ranks_;
  std::optional<int> status_;
  bool has_cause_ = false;
  std::map<pid_t, bool> fellows_;
};

}  // namespace hwtap::mpi

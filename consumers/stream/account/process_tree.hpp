// The run's processes: a root and its descendants. The kernel adds a child's totals to those of the parent
// that waits for it, so the tree's totals include processes that no look ever saw.
#pragma once

#include <list>
#include <unordered_map>

#include "consumers/stream/account/watched_process.hpp"

namespace hwtap::stream {

// This process, where it is the parent of the root and of every orphan below it.
class RunParent {
 public:
  virtual ~RunParent() = default;

  // The command and the orphans, until each is reaped.
  virtual std::vector<pid_t> children() const = 0;

  // Of all that have been reaped: their totals, and the largest resident size of any one process.
  virtual const model::UsageTotals& reaped() const = 0;
  virtual std::int64_t largest_bytes() const = 0;
};

struct AccountTarget {
  pid_t root = 0;
  const RunParent* parent = nullptr;  // null if the root was running already
  std::set<pid_t> own_processes;      // hwtap's, which are neither the run nor strangers to it
  int descriptor_limit = 0;           // see TaskFile
  bool names_other_users = true;
  bool may_go_unpolled = false;  // so that the only look may be the last
};

class ProcessTree {
 public:
  explicit ProcessTree(const AccountTarget& target);

  // Reads every process. The first look is the baseline, and its steps are empty. The last must be `is_edge`.
  const std::vector<ThreadStep>& look(std::int64_t now_ns, bool is_edge);

  // Since the baseline. The wait is that of the steps.
  model::UsageTotals totals() const;

  // The run time of all the steps.
  std::int64_t seen_ns() const { return seen_ns_; }

  // Fills in what the last look saw of memory, threads and sleeps.
  void describe(model::Usage& usage);

  std::list<WatchedProcess>& processes() { return processes_; }
  const std::list<WatchedProcess>& processes() const { return processes_; }
  const WatchedProcess* find(pid_t process) const;

  // Whether a process that the last look did not find is the run's all the same.
  bool holds_descendant(TaskStat stat) const;

  std::int64_t looked_ns() const { return looked_ns_; }

 private:
  void add(pid_t process);
  bool is_counted_by_ancestor(const WatchedProcess& gone, const std::set<pid_t>& all_gone) const;
  void remove(const std::set<pid_t>& gone);
  void count_steps();

  const AccountTarget& target_;
  Cpus tickless_cpus_;
  Affinities affinities_;
  std::list<WatchedProcess> processes_;  // each after its parent
  std::unordered_map<pid_t, std::list<WatchedProcess>::iterator> by_pid_;
  std::vector<ThreadStep> steps_;
  model::UsageTotals baseline_;
  model::UsageTotals departed_;  // of processes that ended with no ancestor here to take their totals
  model::UsageTotals stepped_;   // waits and switches
  std::int64_t seen_ns_ = 0;
  std::int64_t began_ns_ = 0;
  std::int64_t looked_ns_ = 0;
  std::int64_t peak_bytes_ = 0;
  bool was_stirring_ = true;  // at the last look. A tree that only sleeps leaves no orphan
  std::uint32_t looks_ = 0;
  std::uint32_t ended_ = 0;
  std::uint32_t blind_spots_ = 0;
};

}  // namespace hwtap::stream

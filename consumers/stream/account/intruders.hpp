// Finds the processes that had the run's CPUs while it wanted them. It looks only once the run is being kept
// waiting, so an undisturbed run pays nothing for it.
#pragma once

#include "consumers/stream/account/cpu_budget.hpp"
#include "consumers/stream/account/node_processes.hpp"
#include "consumers/stream/account/process_tree.hpp"

namespace hwtap::stream {

class Intruders {
 public:
  // Construct it just before the run starts.
  Intruders(const AccountTarget& target, const ProcessTree& tree);

  // Adds the intrusions to `usage`, whose loads must be set. They may be of earlier intervals too.
  void find(model::Usage& usage, bool is_last);

  // Whether the run has lost time that no process has yet been charged with.
  bool has_harm() const { return !harm_.empty(); }

 private:
  // By CPU, the time that the run was displaced and that no process has been charged with.
  using Harm = std::map<unsigned, std::int64_t>;

  NodeProcesses::Filter is_stranger() const;
  void charge(const std::vector<Activity>& activities, model::Usage& usage);
  model::Stranger stranger_of(const Activity& activity, bool is_children) const;

  const AccountTarget& target_;
  const ProcessTree& tree_;
  NodeProcesses node_{monotonic_ns()};
  CpuBudget all_budget_{200, 20'000'000};
  CpuBudget active_budget_{500, 2'000'000};
  Harm harm_;
  std::map<unsigned, std::int64_t> demand_;  // by CPU, since all processes were last read
  std::int64_t harmed_for_ns_ = 0;           // the same
  bool has_baseline_ = false;
};

}  // namespace hwtap::stream

// Makes each interval's Usage from the looks at a tree: for the whole run, or for one of a job's ranks.
#pragma once

#include "consumers/stream/account/cpu_loads.hpp"
#include "consumers/stream/account/process_tree.hpp"

namespace hwtap::stream {

class UsageMeter {
 public:
  explicit UsageMeter(ProcessTree::Part part = {}) : part_(part) {}

  void add(const ThreadStep& step);

  // Closes the interval, with the steps since the last. `usable` are the CPUs that the run could have had.
  model::Usage close(ProcessTree& tree, const Cpus& usable, std::int64_t begin_ns, std::int64_t end_ns,
                     bool is_last);

  // All the CPUs that the threads have been allowed.
  const Cpus& given() const { return given_; }
  void give(const Cpus& cpus) { given_.insert(cpus.begin(), cpus.end()); }

 private:
  ProcessTree::Part part_;
  Cpus given_;
  std::set<const Cpus*> affinities_;
  UnseenWork unseen_work_;
  std::vector<ThreadStep> steps_;
  std::int64_t unseen_ns_ = 0;
  std::int64_t estimated_wait_ns_ = 0;
};

}  // namespace hwtap::stream

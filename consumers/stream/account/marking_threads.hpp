// Reads the threads that make marks far more often than the rest, so that each region can have its share.
#pragma once

#include "consumers/stream/account/process_tree.hpp"
#include "consumers/stream/process.hpp"

namespace hwtap::stream {

class MarkingThreads {
 public:
  MarkingThreads(const ProcessTree& tree, int descriptor_limit)
      : tree_(tree), descriptor_limit_(descriptor_limit) {}

  // Whether the thread's process has yet to be found by the tree.
  bool is_unknown(ThreadId id) const {
    return !threads_.contains(id) && !foreign_.contains(id) && tree_.find(id.process) == nullptr;
  }

  // Follows the thread from the tree's last look on, if it is the run's. One in another pid namespace is not.
  void add(ThreadId id);

  bool empty() const { return threads_.empty(); }

  // What each has used since it was last read. A thread that has ended is dropped.
  std::vector<model::ThreadUsage> read(std::int64_t now_ns);

 private:
  struct Followed {
    TaskFile times_file;
    TaskFile stat_file;
    TaskFile status_file;
    std::int64_t read_ns = 0;
    Schedstat times;
    TaskStat stat;
    std::int64_t voluntary_switches = 0;
  };

  const ProcessTree& tree_;
  int descriptor_limit_;
  std::map<ThreadId, Followed> threads_;
  std::set<ThreadId> foreign_;
};

}  // namespace hwtap::stream

// Puts an interval's steps on their CPUs, and tells waiting behind the run's own threads from waiting behind
// others.
#pragma once

#include "consumers/stream/account/watched_thread.hpp"

namespace hwtap::stream {

// The kernel keeps no sum of the waits of threads that have ended. This estimates the wait that went with CPU
// time which no look saw, from the threads that the last looks did see.
class UnseenWork {
 public:
  // `unseen_ns` is of this interval. Returns it and its wait as steps, on the CPUs where the run was lately.
  std::vector<ThreadStep> estimate(const std::vector<ThreadStep>& seen, std::int64_t unseen_ns,
                                   std::int64_t interval_ns);

 private:
  // Sums over the last looks, in which the older count for less.
  double run_ns_ = 0;
  double wait_ns_ = 0;
  double unseen_ns_ = 0;
  double ready_ns_ = 0;  // each thread that a look found ready counts for that look's whole interval
  // By CPU and affinity, so that a free thread that merely wakes on a CPU does not speak for those bound to
  // it.
  std::map<std::pair<unsigned, const Cpus*>, double> weights_;
  std::size_t ready_threads_ = 0;
};

// Fills in the loads, the spare CPUs, the I/O and the busy threads of `usage`, whose times must be set.
// `usable` are the CPUs that the run could have been given.
void place_loads(const std::vector<ThreadStep>& seen, const std::vector<ThreadStep>& unseen,
                 const Cpus& usable, model::Usage& usage);

}  // namespace hwtap::stream

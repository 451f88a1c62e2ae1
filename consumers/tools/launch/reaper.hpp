// Makes this process the parent of the command's orphans, so that they stay in its account, and reaps them.
#pragma once

#include <sys/resource.h>

#include "consumers/stream/account/process_tree.hpp"

namespace hwtap::launch {

class Reaper : public stream::RunParent {
 public:
  // Construct it once hwtap has started all its own processes. Neither those, nor any that this process had
  // before it became hwtap, are the run's.
  explicit Reaper(pid_t command);

  // Call this whenever a child may have ended: the command may be waiting for an orphan's pid to go.
  void reap_orphans();

  // Counts a child that has been reaped.
  void count(const rusage& usage);

  std::vector<pid_t> children() const override;
  const model::UsageTotals& reaped() const override { return reaped_; }
  std::int64_t largest_bytes() const override { return largest_bytes_; }

 private:
  pid_t command_;
  std::string list_path_;  // empty if this process's children cannot be listed
  std::set<pid_t> others_;
  model::UsageTotals reaped_;
  std::int64_t largest_bytes_ = 0;
};

}  // namespace hwtap::launch

// A process that was running before hwtap, and that hwtap only reads about.
#pragma once

#include "consumers/stream/account/proc_files.hpp"

namespace hwtap::launch {

class RunningProcess {
 public:
  // Throws if there is no such process, or if this user may not read its account.
  explicit RunningProcess(pid_t pid);

  pid_t pid() const { return pid_; }
  pid_t parent() const { return stat_.parent; }

  // Its command line, or else its name.
  std::vector<std::string> command() const;

  bool has_ended();

  // Readable once it has ended. It is negative before Linux 5.3.
  int descriptor() const { return handle_.get(); }

 private:
  pid_t pid_;
  Descriptor handle_;
  stream::TaskFile stat_file_;
  stream::TaskStat stat_;
};

}  // namespace hwtap::launch

// The ids that a process's threads have in this pid namespace, where the process is in one below it.
#pragma once

#include "consumers/stream/process.hpp"

namespace hwtap::stream {

class ThreadNumbers {
 public:
  // `pid` is the process's own number for itself, in the namespace with that inode.
  ThreadNumbers(std::uint32_t pid, std::uint32_t pid_namespace, bool is_this_process);

  // Zeros if the thread has ended, or cannot be found for sure.
  ThreadId here(std::uint32_t tid);

 private:
  bool is_same_namespace_;
  pid_t process_;
  std::uint32_t last_tid_ = 0;
  ThreadId last_;
};

}  // namespace hwtap::stream

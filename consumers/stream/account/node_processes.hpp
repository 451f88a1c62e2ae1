// Which of the node's processes have run, and where. It reads each one's CPU clock, which takes a tenth as
// long as a file of /proc, and opens files only for those whose clock has moved.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "consumers/stream/account/proc_files.hpp"

namespace hwtap::stream {

// What a process did since it was last read.
struct Activity {
  pid_t pid = 0;
  uid_t uid = 0;
  TaskStat stat;
  std::int64_t since_ns = 0;
  std::int64_t until_ns = 0;
  std::int64_t cpu_ns = 0;
  std::int64_t childrens_ns = 0;            // all the CPU time of the children that it has reaped meanwhile
  std::optional<std::int64_t> wait_ns;      // known if its threads were read both times
  std::map<unsigned, std::int64_t> by_cpu;  // `cpu_ns`, by where each thread was last
};

class NodeProcesses {
 public:
  using Filter = std::function<bool(pid_t)>;

  // A process that began after `from_ns` counts from its birth, and any other from when it is first read.
  explicit NodeProcesses(std::int64_t from_ns) : from_ns_(from_ns) {}

  // Reads every process that `wanted` admits. With `in_depth`, it reads the threads of those that it finds
  // for the first time, so that their first activity has a wait.
  std::vector<Activity> read_all(const Filter& wanted, bool in_depth = false);

  // Reads only those that were active at their last reading or the one before.
  std::vector<Activity> read_active(const Filter& wanted);

 private:
  struct Known {
    std::int64_t read_ns = 0;
    std::int64_t cpu_ns = 0;
    std::optional<TaskStat> stat;
    std::optional<std::int64_t> uid;
    std::map<pid_t, Schedstat> threads;
    int idle_readings = 0;
  };

  std::optional<Activity> read(pid_t pid, Known& known, bool in_depth);
  static void read_threads(Activity& activity, Known& known, bool is_newborn);

  std::int64_t from_ns_;
  std::int64_t listed_ns_ = 0;
  std::unordered_map<pid_t, Known> known_;
  std::vector<pid_t> active_;
};

}  // namespace hwtap::stream

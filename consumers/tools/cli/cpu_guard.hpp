// Keeps this process and its private engine off the CPUs to which a command is pinned.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "consumers/tools/launch/private_engine.hpp"

namespace hwtap::cli {

class CpuGuard {
 public:
  // `engine` may be null.
  CpuGuard(pid_t command, launch::PrivateEngine* engine);

  // Call this often, since the command, or any thread of its descendants, may pin itself at any time.
  void keep_clear();

  // A sentence for the summary, if the engine had to share a CPU with the command.
  std::optional<std::string> note();

  // The CPU time that this process and the engine have taken since they last moved, if that is off these
  // CPUs.
  std::int64_t cpu_ns_outside(const std::set<unsigned>& cpus) const;

 private:
  using Cpus = std::set<unsigned>;

  void add_if_pinned(pid_t thread, Cpus& pinned) const;
  Cpus pinned_in_tree() const;

  pid_t command_;
  launch::PrivateEngine* engine_;
  Cpus allowed_;
  bool is_confined_;  // hwtap was itself pinned, and the command with it
  Cpus in_tree_;
  Cpus avoided_;
  std::map<pid_t, std::int64_t> cpu_ns_at_move_;  // of this process and the engine
  std::int64_t next_walk_ns_ = 0;
};

}  // namespace hwtap::cli

// Keeps this process and its private engine off the CPUs to which a command is pinned, and moves the engine
// from a CPU that the command is using to one that it is not.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "consumers/model/records.hpp"
#include "consumers/stream/account/process_tree.hpp"
#include "consumers/tools/launch/private_engine.hpp"

namespace hwtap::cli {

// Lets this process, and the engine that it starts, use its parent's CPUs too. Under taskset, those are the
// ones that the command may not use. Call it once the command has been forked.
void widen_to_parents_cpus();

class CpuGuard {
 public:
  // `engine` may be null, and otherwise samples on `engine_cpu`.
  CpuGuard(pid_t command, const stream::ProcessTree& tree, launch::PrivateEngine* engine,
           unsigned engine_cpu);

  // Call this often, since the command, or any thread of its descendants, may pin itself at any time.
  void keep_clear();

  // Says in `end`, whose CPUs must be set, where hwtap has run.
  void account_in(model::End& end);

 private:
  using Cpus = std::set<unsigned>;

  // Where the command's threads are.
  struct Whereabouts {
    Cpus pinned;
    Cpus running;
  };

  void add_if_pinned(const Cpus& cpus, Cpus& pinned) const;
  Whereabouts find_threads() const;
  void move_off(const Cpus& pinned);
  void note_cpus(std::chrono::milliseconds patience);

  pid_t command_;
  const stream::ProcessTree& tree_;
  launch::PrivateEngine* engine_;
  unsigned engine_cpu_;
  Cpus allowed_;
  bool is_confined_;  // hwtap was itself pinned, and the command with it
  std::int64_t began_ns_ = monotonic_ns();
  Cpus avoided_;
  Cpus engine_avoids_;
  Cpus ran_on_;
  std::optional<unsigned> shared_while_pinned_;
  std::map<pid_t, std::int64_t> cpu_ns_at_move_;  // of this process and the engine
};

}  // namespace hwtap::cli

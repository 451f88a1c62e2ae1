// A private engine's standard input. Each line on it lists CPUs to keep off, because the command that is
// being watched is there. The answer, on standard output, is a uint32: the CPU on which the engine then
// samples. When the input ends, so does the engine.
#pragma once

#include <array>
#include <set>
#include <string>

#include "engine/schedule/cpu_set.hpp"

namespace hwtap::engine {

class ParentLink {
 public:
  // Construct it before choose_cpus(), which narrows this thread's CPUs.
  ParentLink(const Settings& settings, const Root& root, std::string segment_path);

  void started_on(const CpuChoice& cpus) { cpus_ = cpus; }

  // The command has yet to start, so the engine may start on every CPU that it was given. settle() ends that.
  void borrow_all_cpus() const { sched_setaffinity(0, sizeof inherited_, inherited_.data()); }
  void settle() const;

  // Acts on the lines that have arrived, and answers each. Returns false when the parent has gone.
  bool read_orders();

  // After a move, puts every thread and the segment's header on the new CPUs. It must be repeated, since new
  // io_uring workers and a new segment still start with the CPUs that were first chosen.
  void reapply_cpus() const;

 private:
  // Moves the engine if it must, and can.
  void keep_off(const std::set<unsigned>& taken);

  const Settings& settings_;
  const Root& root_;
  std::string segment_path_;
  std::array<cpu_set_t, kMostCpus / CPU_SETSIZE> inherited_{};
  CpuChoice cpus_{};
  bool has_moved_ = false;
  std::string unread_;
};

}  // namespace hwtap::engine

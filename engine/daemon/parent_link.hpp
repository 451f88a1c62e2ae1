// A private engine's standard input. Each line on it lists CPUs to keep off, because the command that is
// being watched is pinned there. The answer, on standard output, is an int32: -1, or the CPU on which the
// engine has had to stay. The input's end is the engine's.
#pragma once

#include <string>

#include "engine/schedule/cpu_set.hpp"

namespace hwtap::engine {

class ParentLink {
 public:
  // Make it before choose_cpus(), which narrows this thread's CPUs.
  ParentLink(const Settings& settings, const Root& root, std::string segment_path);

  void started_on(const CpuChoice& cpus) { cpus_ = cpus; }

  // Acts on what has come. False at the input's end.
  bool read_orders();

  // After a move, new threads of io_uring and a new segment still begin with the first CPUs.
  void tend() const;

 private:
  bool keep_off(const std::set<unsigned>& taken);

  const Settings& settings_;
  const Root& root_;
  std::string segment_path_;
  std::array<cpu_set_t, kMostCpus / CPU_SETSIZE> inherited_{};
  CpuChoice cpus_{};
  bool has_moved_ = false;
  std::string unread_;
};

}  // namespace hwtap::engine

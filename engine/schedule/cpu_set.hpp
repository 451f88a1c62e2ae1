// Which CPUs the engine's threads run on.
#pragma once

#include <sched.h>

#include <array>
#include <set>
#include <span>

#include "engine/access/root.hpp"
#include "engine/config/settings.hpp"
#include "engine/decode/cpu_list.hpp"

namespace hwtap::engine {

class CpuSet {
 public:
  explicit CpuSet(const std::set<unsigned>& cpus);

  // Confines the calling thread to these CPUs. Threads that it starts afterwards inherit them.
  bool apply() const noexcept { return sched_setaffinity(0, sizeof sets_, sets_.data()) == 0; }
  std::span<const cpu_set_t> mask() const noexcept { return sets_; }

 private:
  std::array<cpu_set_t, kMostCpus / CPU_SETSIZE> sets_{};
};

struct CpuChoice {
  unsigned sampler;               // for the pinned thread
  std::set<unsigned> background;  // for every other thread
};

// Chooses the engine's CPUs, and moves the calling thread to the background ones. Throws UsageError if the
// engine may not run where it was told to.
CpuChoice choose_cpus(const Settings& settings, const Root& root);

}  // namespace hwtap::engine

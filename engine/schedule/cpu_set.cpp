#include "engine/schedule/cpu_set.hpp"

#include "base/cpu_text.hpp"
#include "base/error.hpp"
#include "engine/hardware/describe.hpp"

namespace hwtap::engine {
namespace {

using Cpus = std::set<unsigned>;

Cpus affinity() {
  std::array<cpu_set_t, kMostCpus / CPU_SETSIZE> sets{};
  if (sched_getaffinity(0, sizeof sets, sets.data()) != 0) {
    throw std::runtime_error("cannot learn which CPUs are allowed: " + error_text(errno));
  }
  Cpus cpus;
  for (unsigned cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof sets, sets.data())) cpus.insert(cpu);
  }
  return cpus;
}

// The online CPUs of this process's cpuset. The kernel shows them only by trimming a request for every CPU.
Cpus cpuset_cpus(const Cpus& inherited) {
  Cpus all;
  for (unsigned cpu = 0; cpu < kMostCpus; ++cpu) all.insert(all.end(), cpu);
  return CpuSet(all).apply() ? affinity() : inherited;
}

Cpus without(Cpus cpus, const Cpus& unwanted) {
  std::erase_if(cpus, [&](unsigned cpu) { return unwanted.contains(cpu); });
  return cpus;
}

Cpus first_nonempty(const Cpus& first, const Cpus& second) { return first.empty() ? second : first; }

void require_allowed(const Cpus& wanted, const Cpus& allowed) {
  const Cpus outside = without(wanted, allowed);
  if (outside.empty()) return;
  throw UsageError("the engine cannot run on CPU " + cpu_list_text(outside) +
                   ", which is absent, offline or not allowed; choose another of the allowed CPUs, " +
                   cpu_list_text(allowed));
}

}  // namespace

CpuSet::CpuSet(const Cpus& cpus) {
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, sizeof sets_, sets_.data());
}

CpuChoice choose_cpus(const Settings& settings, const Root& root) {
  const Cpus inherited = affinity();
  const Cpus isolated = isolated_cpus(Root());
  // Isolated CPUs are outside what a process inherits, unless it inherits nothing else.
  const Cpus in_cpuset = isolated.empty() ? inherited : cpuset_cpus(inherited);
  Cpus housekeeping = first_nonempty(without(inherited, isolated), without(in_cpuset, isolated));
  Cpus allowed = without(in_cpuset, without(in_cpuset, isolated));
  allowed.insert(housekeeping.begin(), housekeeping.end());
  if (settings.cpu) require_allowed({*settings.cpu}, allowed);
  require_allowed(settings.background_cpus, allowed);
  if (housekeeping.empty() && !settings.cpu) {
    throw UsageError("the allowed CPUs, " + cpu_list_text(allowed) +
                     ", are all isolated or nohz_full; name one with --cpu");
  }
  // In a container, the host's isolated CPUs may show only under --root.
  const Cpus isolated_in_root = isolated_cpus(root);
  housekeeping = first_nonempty(without(housekeeping, isolated_in_root), housekeeping);
  housekeeping = first_nonempty(without(housekeeping, cores_of(root, isolated_in_root)), housekeeping);

  const unsigned sampler = settings.cpu ? *settings.cpu : *housekeeping.begin();
  const Cpus others = without(housekeeping, {sampler});
  Cpus background = others;
  // Where no CPU is isolated, any may be the application's, so the engine takes as few as it can.
  if (isolated.empty() && isolated_in_root.empty())
    background = settings.spin && !others.empty() ? Cpus{*others.begin()} : Cpus{};
  background = first_nonempty(settings.background_cpus, first_nonempty(background, {sampler}));
  CpuSet(background).apply();
  return {sampler, background};
}

}  // namespace hwtap::engine

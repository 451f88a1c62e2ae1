#include "engine/sampling/cpu_set.hpp"

#include "engine/sources/survey.hpp"
#include "shm/support/error.hpp"

namespace hwtap::engine {
namespace {

std::set<unsigned> allowed_cpus() {
  std::array<cpu_set_t, kMostCpus / CPU_SETSIZE> sets{};
  if (sched_getaffinity(0, sizeof sets, sets.data()) != 0) {
    throw std::runtime_error("cannot learn which CPUs are allowed: " + error_text(errno));
  }
  std::set<unsigned> cpus;
  for (unsigned cpu = 0; cpu < kMostCpus; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof sets, sets.data())) cpus.insert(cpu);
  }
  return cpus;
}

// Unless that would leave none.
void leave_out(std::set<unsigned>& cpus, const std::set<unsigned>& unwanted) {
  std::set<unsigned> rest = cpus;
  std::erase_if(rest, [&](unsigned cpu) { return unwanted.contains(cpu); });
  if (!rest.empty()) cpus = std::move(rest);
}

}  // namespace

CpuSet::CpuSet(const std::set<unsigned>& cpus) {
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, sizeof sets_, sets_.data());
}

CpuChoice choose_cpus(const Settings& settings) {
  std::set<unsigned> cpus = allowed_cpus();
  leave_out(cpus, isolated_cpus(Root()));
  const unsigned sampler = settings.cpu.value_or(*cpus.begin());
  if (settings.spin) leave_out(cpus, {sampler});
  // Only trying tells: an isolated CPU is outside the inherited set, yet may be used.
  if (!CpuSet({sampler}).apply()) {
    throw UsageError("the engine cannot run on CPU " + std::to_string(sampler) +
                     ", which is absent, offline or outside its cpuset; choose another, such as " +
                     std::to_string(*cpus.begin()));
  }
  const CpuChoice choice{sampler, CpuSet(cpus)};
  choice.background.apply();
  return choice;
}

}  // namespace hwtap::engine

// One check's access to a run's figures, by their roles. It notes whatever the check asks for and cannot
// have, so that missing evidence is never an all-clear.
#pragma once

#include <functional>

#include "consumers/model/summary.hpp"

namespace hwtap::analysis {

using namespace model;
using Symptom = Finding::Symptom;
using Reason = Unchecked::Reason;
using Evidence = std::vector<const Figures*>;
using EvidenceByRole = std::map<Role, Evidence>;

class Check {
 public:
  using Filter = std::function<bool(const shm::Metric&)>;
  using Roles = std::initializer_list<Role>;

  Check(Summary& summary, const EvidenceByRole& all, FindingKind kind)
      : summary_(summary), all_(all), kind_(kind) {}

  const Summary& summary() const { return summary_; }
  double seconds() const { return summary_.wall_seconds; }

  // The figures that have a value and one of these roles. Finding none, or a flawed one, is noted as a gap.
  Evidence need(Roles roles, const Filter& filter = {});

  // Like need(), for hardware that only some machines have: finding none is not noted.
  Evidence take(Roles roles, const Filter& filter = {});

  // For figures that only qualify a finding. It notes nothing, and includes figures that have no value.
  Evidence look(Roles roles, const Filter& filter = {}) const;

  // The figures with `role` on the same device as `figures`, or null.
  const Figures* beside(const Figures& figures, Role role) const;

  void raise(Finding finding);
  void skip(Unchecked unchecked);

 private:
  Evidence usable(Evidence evidence);
  Unchecked why_absent(Role role) const;

  Summary& summary_;
  const EvidenceByRole& all_;
  FindingKind kind_;
  double widest_seconds_ = 0;  // the longest span of a risen count that reaches far beyond the run
};

inline bool reaches_far_beyond(const Figures& figures, const Summary& summary) {
  return figures.seconds > 1.2 * summary.wall_seconds;
}

inline Check::Filter on(DeviceKind kind) {
  return [kind](const shm::Metric& metric) { return metric.device.kind == kind; };
}

double total_of(const Evidence& evidence);

using MakeCheck = void(Check&);
MakeCheck check_gpu_throttling, check_pcie_link;
MakeCheck check_cpu_throttling, check_smi, check_steal, check_other_processes, check_io_wait;
MakeCheck check_swapping, check_pressure, check_cgroup, check_memory_errors;
MakeCheck check_dropped_packets, check_congestion, check_retransmits, check_link_errors;

}  // namespace hwtap::analysis

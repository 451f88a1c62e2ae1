// Gathers the findings that nodes have located on their ranks, so that ranks with the same one are named
// once.
#pragma once

#include "consumers/model/job_findings.hpp"

namespace hwtap::analysis {

using namespace model;

class RankFindings {
 public:
  void add(const Summary& node);

  // The most harmful first. `nodes` is how many gave a summary.
  std::vector<JobFinding> findings(const JobTotals& job, std::uint64_t nodes) const;

 private:
  // By the symptom, and the name of its largest culprit.
  std::map<std::pair<Finding::Symptom, std::string>, JobFinding> alike_;

  // The nodes that had each kind, and the kinds for which some had no room in `alike_`.
  std::map<FindingKind, Hosts> hosts_;
  std::set<FindingKind> overflowed_;
};

}  // namespace hwtap::analysis

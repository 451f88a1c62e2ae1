// Tells which nodes of a job differ from the rest. It keeps only a few numbers for each node.
#pragma once

#include "consumers/model/job_findings.hpp"

namespace hwtap::analysis {

using namespace model;

class OddNodes {
 public:
  void add(const Summary& node);
  void add_failed() { ++failed_; }

  // How many nodes gave a summary.
  std::uint64_t count() const { return nodes_; }

  // Those that are of a whole node, and of no ranks in particular.
  std::vector<JobFinding> findings() const;

  std::optional<JobFinding> straggler(double job_seconds) const;

 private:
  struct Raised {
    Finding finding;
    std::string host;
    double mpi_share;
  };

  struct OfKind {
    Hosts hosts;
    double mpi_share_sum = 0;
    std::vector<Raised> first;  // the findings of the nodes that waited least in MPI
  };

  std::uint64_t nodes_ = 0;
  std::uint64_t failed_ = 0;
  std::map<FindingKind, std::uint64_t> unchecked_nodes_;  // among those with no such finding
  std::vector<std::pair<double, std::string>> mpi_shares_;
  std::map<FindingKind, OfKind> kinds_;
};

}  // namespace hwtap::analysis

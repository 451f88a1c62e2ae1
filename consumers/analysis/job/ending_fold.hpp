// Finds who ended a job that did not reach MPI_Finalize, and where its ranks were.
#pragma once

#include "consumers/model/job_findings.hpp"

namespace hwtap::analysis {

using namespace model;

class EndingFold {
 public:
  void add(const Summary& node);

  // Nothing if every rank that was seen reached MPI_Finalize.
  std::optional<JobEnding> ending() const;

 private:
  JobEnding ending_;
  bool has_unfinalized_ = false;
  std::map<int, JobEnding::First> earliest_;  // by how likely such an end is a cause, and no consequence
};

}  // namespace hwtap::analysis

// Tells which ranks a job waited for, and whether they had more work or were held up. It keeps 20 bytes for
// each.
#pragma once

#include "consumers/model/job_findings.hpp"

namespace hwtap::analysis {

using namespace model;

class RankBalance {
 public:
  // A rank, with the host that it ran on.
  struct Example {
    std::string host;
    RankSummary rank;
  };

  void add(const Summary& node);

  // False if the ranks were followed for different times, as when some were killed before others.
  static bool can_judge(const JobTotals& job);

  std::vector<JobFinding> findings(const JobTotals& job) const;

  // All the ranks of a small job. Otherwise those with the most time outside MPI, and those with the least.
  // The most come first.
  const std::vector<Example>& examples() const { return examples_; }

 private:
  struct Entry {
    std::uint32_t rank;
    std::uint32_t node;
    float outside;
    float lost;
    std::optional<FindingKind> slowed_by;  // a cause whose cost is not known

    double work() const { return outside - lost; }
  };

  std::optional<JobFinding> imbalance(const JobTotals& job) const;
  std::optional<JobFinding> held_up(const JobTotals& job) const;

  // A cause that most ranks have does not tell them apart.
  bool is_slowed(const Entry& entry) const { return entry.slowed_by && 2 * slowed_ <= entries_.size(); }

  // The finding of the ranks that `is_late` admits. `slowest` gives its figures.
  JobFinding finding_of(JobFinding::Form form, const Entry& slowest, const auto& is_late) const;

  std::deque<Entry> entries_;
  std::vector<std::string> hosts_;
  std::size_t slowed_ = 0;
  std::vector<Example> examples_;
};

}  // namespace hwtap::analysis

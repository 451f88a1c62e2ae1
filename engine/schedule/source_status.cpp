#include "engine/schedule/source_status.hpp"

namespace hwtap::engine {

SourceStatus status_of(const SourceEvidence& evidence) {
  SourceStatus status;
  bool has_metrics = false;
  std::string why_absent = evidence.absence;
  for (const FirstReadResult& read : evidence.first_reads) {
    if (!read.problem) {
      status.awaits_read = true;
      status.reason = "the first read of " + read.task + " has not returned";
      continue;
    }
    has_metrics |= read.has_metrics;
    if (read.problem->empty()) continue;
    why_absent = *read.problem;
    if (!read.warns) continue;
    status.warnings.push_back(read.task + ": " + *read.problem);
    // A task that has metrics shows its problem in their causes.
    if (!read.has_metrics && !status.awaits_read) status.reason = *read.problem;
  }

  using enum shm::SourceState;
  status.state = has_metrics ? sampled : status.awaits_read ? starting : absent;
  if (status.state == absent) {
    status.reason = why_absent;
    if (evidence.is_named) status.warnings.push_back(evidence.source + ": " + why_absent);
  }
  // For a named source with no metrics, discovery's warnings would only repeat why it is absent.
  if (has_metrics || !evidence.is_named)
    status.warnings.insert(status.warnings.end(), evidence.warnings.begin(), evidence.warnings.end());
  return status;
}

}  // namespace hwtap::engine

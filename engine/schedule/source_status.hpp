// What readers and the user are told of a source, from its latest discovery and its tasks' first reads.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "shm/metric.hpp"

namespace hwtap::engine {

// How one running task's first read went.
struct FirstReadResult {
  std::string task;
  std::optional<std::string> problem;  // empty if all went well, and nothing until the read has returned
  bool has_metrics = false;
  bool warns = false;  // as its plan said
};

struct SourceEvidence {
  std::string source;
  bool is_named = false;              // the user asked for the source by name, so its absence is news
  std::string absence;                // why there are no plans, if there are none
  std::vector<std::string> warnings;  // from discovery
  std::vector<FirstReadResult> first_reads;
};

struct SourceStatus {
  shm::SourceState state = shm::SourceState::absent;
  std::string reason;        // why the source is absent, or else which part of it is lacking
  bool awaits_read = false;  // some task's first read has not returned
  std::vector<std::string> warnings;
};

SourceStatus status_of(const SourceEvidence& evidence);

}  // namespace hwtap::engine

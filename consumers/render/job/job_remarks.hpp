// The sentences of a job's report. A sentence that several nodes share is said once, with their names.
#pragma once

#include "consumers/model/job.hpp"
#include "consumers/render/finding_text.hpp"

namespace hwtap::render {

std::string job_finding_text(const JobFinding& finding);

class JobRemarks {
 public:
  struct UncheckedOn {
    std::string kind;
    UncheckedWords words;
    Hosts hosts;
  };

  void add(const Summary& node);
  void add_failed(const std::string& host, const std::string& why);

  // `nodes` is how many gave a summary. Each reason names its nodes, unless it holds for all of them.
  std::vector<UncheckedOn> not_checked(std::uint64_t nodes) const;

  std::vector<std::string> notes() const;

 private:
  void add_unchecked(const std::string& kind, const UncheckedWords& words, const std::string& host);

  std::map<std::pair<std::string, std::string>, UncheckedOn> unchecked_;  // by kind and text
  std::map<std::string, Hosts> notes_;
  std::map<std::string, Hosts> devices_;  // by how many they have of each kind
};

}  // namespace hwtap::render

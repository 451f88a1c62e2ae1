// A job's notes, and what could not be checked. A sentence that several nodes share is said once, with their
// names.
#pragma once

#include "consumers/render/job/job_words.hpp"

namespace hwtap::render {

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
  std::vector<UncheckedOn> not_checked(const JobTotals& job, std::uint64_t nodes) const;

  // What may hide a finding, a clause for each.
  std::vector<std::string> blind_spots(const JobTotals& job) const;

  std::vector<std::string> notes() const;

 private:
  void add_unchecked(const std::string& kind, const UncheckedWords& words, const std::string& host);

  std::map<std::pair<std::string, std::string>, UncheckedOn> unchecked_;  // by kind and text
  std::set<std::string> blind_spots_;
  std::map<std::string, Hosts> notes_;
  std::map<std::string, Hosts> devices_;  // by how many they have of each kind
};

}  // namespace hwtap::render

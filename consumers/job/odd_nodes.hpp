// Tells which nodes differ from the rest. It keeps a few numbers for each.
#pragma once

#include "consumers/job/totals.hpp"

namespace hwtap::job {

// Some nodes, of which the first few are named.
struct Hosts {
  std::uint64_t count = 0;
  std::vector<std::string> names;

  void add(const std::string& host);
  std::string text() const;
};

struct JobFinding {
  analysis::Finding finding;
  Hosts hosts;
};

class OddNodes {
 public:
  // `mpi_share` is the mean over the node's ranks, or NaN.
  void add(const Json& node, const std::string& host, double mpi_share);
  void add_failed(const std::string& host, const std::string& why);

  std::vector<JobFinding> findings(double job_seconds) const;
  std::vector<JobFinding> not_checked() const;
  std::vector<std::string> notes() const;

 private:
  struct Raised {
    analysis::Finding finding;
    std::string host;
    double mpi_share;
  };

  struct Kind {
    Hosts hosts;
    double mpi_share_sum = 0;
    std::vector<Raised> first;  // of the nodes that waited least
  };

  std::optional<JobFinding> straggler(double job_seconds) const;

  std::uint64_t nodes_ = 0;
  std::uint64_t failed_ = 0;
  std::map<std::string, std::uint64_t> unchecked_nodes_;  // by kind, among those with no such finding
  std::vector<std::pair<double, std::string>> mpi_shares_;
  std::map<std::string, Kind> kinds_;
  std::map<std::pair<std::string, std::string>, Hosts> unchecked_;  // by kind and text
  std::map<std::string, Hosts> notes_;
  std::map<std::string, Hosts> devices_;
};

}  // namespace hwtap::job

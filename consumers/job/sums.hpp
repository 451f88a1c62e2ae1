#pragma once

#include <cstdio>
#include <memory>

#include "consumers/job/odd_nodes.hpp"

namespace hwtap::job {

// The items of a JSON array.
struct Spool {
  std::unique_ptr<FILE, int (*)(FILE*)> file{std::tmpfile(), std::fclose};
  std::uint64_t count = 0;
};

// All that a Job knows.
struct Sums {
  bool by_patterns = false;
  std::vector<std::string> command;
  Spread start_times;
  Spread end_times;
  Spread cpu_seconds;
  std::uint64_t missed_samples = 0;
  std::uint64_t lost_marks = 0;
  ScopeTotals whole;
  std::map<std::vector<std::string>, ScopeTotals> regions;
  OddNodes odd;
  Spool nodes;
  Spool ranks;
  Spool marks;
  Spool gaps;

  // Ranks leave MPI_Init together, so with them it needs no agreement between the nodes' clocks.
  double seconds() const {
    return ranks.count > 0 ? whole.rank_seconds.max : end_times.max - start_times.min;
  }
};

}  // namespace hwtap::job

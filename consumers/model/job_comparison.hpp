// Two jobs, which may be of different sizes, and what differs between them.
#pragma once

#include <map>

#include "consumers/model/finding.hpp"
#include "consumers/model/rank_summary.hpp"

namespace hwtap::model {

// The kind under which a job's `not_checked` lists a node that gave no summary.
inline constexpr const char* kLeftOutNodeKind = "node";

// One MPI function's calls, time and bytes.
struct FunctionUse {
  double calls = 0;
  double seconds = 0;
  double bytes = 0;
};

// What a job's summary has beyond a run's. One from the first release has only its size and `mpi_seconds`.
struct SavedJob {
  std::uint64_t ranks = 0;  // 0 if it was watched without MPI
  std::uint64_t nodes = 0;
  bool lacks_nodes = false;  // some gave no summary, so `ranks` is not all
  bool ended_badly = false;
  std::string limit;  // the verdict's, by its name in JSON
  std::string verdict_text;

  // These two are means over the ranks.
  std::optional<RankSplit> split;
  double mpi_seconds = kNoNumber;

  double load_balance = kNoNumber;
  double communication_efficiency = kNoNumber;
  double parallel_efficiency = kNoNumber;
  std::map<std::string, FunctionUse> functions;  // summed over the ranks
};

struct JobEfficiency {
  const char* key;
  double SavedJob::*share;
};

inline constexpr std::array<JobEfficiency, 3> kJobEfficiencies{
    {{"load_balance", &SavedJob::load_balance},
     {"communication_efficiency", &SavedJob::communication_efficiency},
     {"parallel_efficiency", &SavedJob::parallel_efficiency}}};

struct JobComparison {
  struct Function {
    std::string name;
    FunctionUse good;  // both for each rank
    FunctionUse bad;
  };

  SavedJob good;
  SavedJob bad;

  // Each is no number where a job that is not whole would make it false.
  double speed_up = kNoNumber;    // the good job's time over the bad one's
  double size_ratio = kNoNumber;  // the bad job's ranks over the good one's, or else the same of their nodes
  bool is_sized_by_ranks = false;

  double density_ratio = 1;         // the same of their ranks on each node, where that is known
  std::vector<Function> functions;  // the largest change in time first

  double scaling_efficiency() const { return speed_up / size_ratio; }
};

}  // namespace hwtap::model

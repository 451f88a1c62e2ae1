// The records of an MPI job's ranks. docs/job-report.md says how each figure is measured.
#pragma once

#include <algorithm>

#include "consumers/model/usage.hpp"

namespace hwtap::model {

// Which job a node's stream belongs to.
struct JobIdentity {
  std::string id;  // these three are Slurm's, and empty under any other launcher
  std::string step;
  std::string user;
  std::uint64_t key = 0;  // the same on every node of one MPI job, and 0 with no MPI
  std::uint32_t ranks = 0;
  std::uint32_t nodes = 0;
};

// An MPI rank on this node. It comes as the job starts, with no times, and again at MPI_Finalize.
struct Rank {
  std::uint32_t rank = 0;
  std::uint32_t pid = 0;
  std::int64_t time_ns = 0;
  std::int64_t mpi_ns = 0;  // summed over its threads
  std::uint64_t calls = 0;
  std::set<unsigned> cpus;
  std::vector<std::string> gpus;  // their PCI addresses
};

// Some calls of one MPI function.
struct MpiFunction {
  // What `bytes` is.
  enum class Bytes : std::uint8_t {
    none,     // the function moves no data, or does not say how much
    moved,    // what was sent, received or written
    at_most,  // the room that was given for data that comes later
  };

  // Bucket 0 has the empty messages, and bucket i those of 2^(i-1) bytes up to twice that. The last has all
  // that are larger too.
  static constexpr std::size_t kSizeBuckets = 33;

  std::string name;
  Bytes meaning{};
  std::uint64_t calls = 0;
  std::int64_t time_ns = 0;
  std::uint64_t bytes = 0;
  std::vector<std::uint64_t> sizes;  // calls in each bucket, as far as the last that has any

  // The sums are unsigned, so that whatever a damaged file holds cannot overflow them.
  void add(const MpiFunction& more) {
    meaning = more.meaning;
    calls += more.calls;
    time_ns = static_cast<std::int64_t>(static_cast<std::uint64_t>(time_ns) + more.time_ns);
    bytes += more.bytes;
    sizes.resize(std::min(std::max(sizes.size(), more.sizes.size()), kSizeBuckets));
    for (std::size_t i = 0; i < std::min(sizes.size(), more.sizes.size()); ++i) sizes[i] += more.sizes[i];
  }
};

// Adds each to the one of its name, within a bound far above the number of MPI's functions.
inline void add_functions(std::vector<MpiFunction>& sums, const std::vector<MpiFunction>& more) {
  constexpr std::size_t kMostFunctions = 512;
  constexpr std::size_t kLongestName = 64;
  for (const MpiFunction& one : more) {
    auto same = std::ranges::find(sums, one.name, &MpiFunction::name);
    if (same == sums.end() && sums.size() < kMostFunctions && one.name.size() <= kLongestName)
      same = sums.insert(same, {one.name});
    if (same != sums.end()) same->add(one);
  }
}

// How far a rank has come. It is told a few times a second, and once more as it ends.
struct RankState {
  enum class Fate : std::uint8_t {
    running,
    finalized,
    aborted,    // it called MPI_Abort with `code`
    exited,     // with the status `code`, and without MPI_Finalize
    signalled,  // by the signal `code`
    vanished,   // the kernel did not say how
    failed,     // an error in MPI was fatal
    swept,      // by a SIGKILL that was meant for its whole task, as a launcher sends
  };

  std::uint32_t rank = 0;
  std::int64_t time_ns = 0;

  // These are since MPI_Init.
  std::int64_t age_ns = 0;
  std::int64_t mpi_ns = 0;     // summed over its threads
  std::int64_t inside_ns = 0;  // the part of `age_ns` that the rank as a whole was in MPI
  std::int64_t file_ns = 0;    // the part of that in MPI's calls for files
  std::uint64_t calls = 0;

  // The time that it had no CPU outside MPI, within the first `measured_ns` of its age.
  std::int64_t measured_ns = 0;
  std::int64_t preempted_ns = 0;  // in stretches with no sleep
  std::int64_t asleep_ns = 0;     // in the others

  std::string call;  // that it is in, or empty
  std::int64_t in_call_ns = 0;
  Fate fate{};
  std::int32_t code = 0;

  std::vector<MpiFunction> functions;  // what has been added since the last record that had any
};

// One look at a rank and its descendants. What concerns the node's ranks together is in the node's own Usage.
struct RankUsage {
  std::uint32_t rank = 0;
  Usage usage;
};

}  // namespace hwtap::model

// Follows one node of a job, from MPI_Init to MPI_Finalize.
#pragma once

#include "consumers/analysis/follower.hpp"
#include "consumers/mpi/helper/gpus.hpp"
#include "consumers/mpi/helper/helper.hpp"
#include "consumers/mpi/helper/late_names.hpp"
#include "consumers/stream/files/recorder.hpp"
#include "consumers/stream/live_feed.hpp"
#include "consumers/stream/tee.hpp"
#include "consumers/tools/launch/marks_directory.hpp"
#include "consumers/tools/launch/private_engine.hpp"

namespace hwtap::mpi {

struct Member {
  model::Rank rank;
  Gpus gpus;
  std::string segment;  // of its own engine, if it has one
  Gpus covered;         // by that engine, for the job
};

class Node {
 public:
  // Finds the node's engine, or starts one. `cpus` are those of all its ranks.
  Node(const Options& options, std::set<unsigned> cpus, pid_t first_pid);

  // That the node's engine sees.
  const Gpus& gpus(bool amd) const { return amd ? amd_ : nvidia_; }

  // Returns the directory for marks.
  std::string start(std::vector<Member> members);

  // Until the rank speaks, or has gone.
  void follow();

  // `totals` has a line from each rank, or none if the job was killed. Returns the node's encoded summary.
  std::string finish(const std::vector<std::string>& totals, bool overview_only);

 private:
  void choose_engine();
  void survey_engine();
  void start_recording();
  std::vector<stream::EngineChoice> choose_metrics() const;

  const Options& options_;
  std::set<unsigned> cpus_;
  pid_t first_pid_;
  std::optional<launch::PrivateEngine> engine_;
  std::optional<std::string> segment_;
  std::vector<std::string> notes_;
  Gpus nvidia_;
  Gpus amd_;
  std::vector<Member> members_;
  std::optional<launch::MarksDirectory> marks_;
  analysis::Follower follower_;
  std::optional<stream::Recorder> recorder_;
  stream::Tee sinks_;
  LateNames named_;
  std::optional<stream::LiveFeed> feed_;
  std::int64_t cpu_before_ns_ = 0;
};

}  // namespace hwtap::mpi

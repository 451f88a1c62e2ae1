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
#include "consumers/tools/launch/overhead_meter.hpp"

namespace hwtap::mpi {

struct LocalRank {
  model::Rank rank;
  Gpus gpus;
  std::string segment;  // of the engine that this rank's helper started, if any
  Gpus covered;         // the GPUs that the job takes from that engine
};

class NodeFollower {
 public:
  // Finds the node's engine, or starts one. `cpus` are those of all its ranks.
  NodeFollower(const Options& options, std::set<unsigned> cpus, pid_t first_pid);

  // The GPUs that the node's engine sees.
  const Gpus& nvidia_gpus() const { return nvidia_; }
  const Gpus& amd_gpus() const { return amd_; }

  // Starts following, and returns the directory for marks.
  std::string start(std::vector<LocalRank> ranks);

  // Polls until this helper's rank sends a message, or has gone.
  void follow();

  // `totals` has a line from each rank, or none if the job was killed. Returns the node's encoded summary.
  std::string finish(const std::vector<std::string>& totals, bool overview_only);

 private:
  void survey_engine(launch::EngineConnection& engine);
  stream::Locator node_engine();
  void start_recording();
  std::vector<stream::EngineChoice> choose_metrics();

  const Options& options_;
  std::set<unsigned> cpus_;
  pid_t first_pid_;
  std::optional<launch::EngineConnection> engine_;
  std::vector<std::string> notes_;
  Gpus nvidia_;
  Gpus amd_;
  std::vector<LocalRank> ranks_;
  std::optional<launch::MarksDirectory> marks_;
  analysis::Follower follower_;
  std::optional<stream::Recorder> recorder_;
  stream::Tee sinks_;
  LateNames named_;
  std::optional<stream::LiveFeed> feed_;
  std::optional<launch::OverheadMeter> overhead_;
  std::set<unsigned> ran_on_;  // this process, and its private engine
  std::int64_t cpu_before_ns_ = 0;
};

}  // namespace hwtap::mpi

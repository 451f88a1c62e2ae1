// Gets a job's report out, however the job ends.
//
// At MPI_Finalize the nodes' summaries come through MPI. If a rank ends before that, its node raises an alarm
// in NodeParts, the other nodes answer with their summaries so far, and the first merges them. A scheduler
// may also kill everything at once, so the JSON is kept up to date while the job runs.
#pragma once

#include <functional>

#include "consumers/mpi/helper/helper.hpp"
#include "consumers/mpi/helper/node_parts.hpp"

namespace hwtap::mpi {

class Reporter {
 public:
  // Each node's first helper has one. That of rank 0 replaces the JSON of any earlier job, or says why it
  // cannot.
  Reporter(const Options& options, const RankIdentity& self);

  // Gives the node's summary so far. It is called in a child process, so it may use up what it reads.
  using Snapshot = std::function<std::string()>;

  // Saves the node's summary in the background if that is due or another node has raised the alarm, and
  // returns when to call again.
  std::int64_t save_if_due(const Snapshot& snapshot);

  // For a rank that has ended while others of the node live. It returns once the report is out. `has_cause`
  // says that the end did not come from outside.
  void raise_alarm(const Snapshot& snapshot, bool has_cause);

  // For rank 0's helper, once the job has reached MPI_Finalize.
  void report(render::JobReport& job);

  // For each node, once its ranks have all gone without that.
  void report_bad_end(const std::string& summary, bool has_cause);

  // Waits a little for a save that is under way, and then ends it.
  void stop_saving();

 private:
  using Stage = NodeParts::Stage;

  void prepare_json();
  void write_json(render::JobReport& job, bool is_last) const;
  void deliver(render::JobReport& job, bool with_json, bool is_last) const;
  void start_saver(const std::function<void()>& save);
  void save(const std::string& summary, Stage stage, bool merges) const;
  void meet_and_print(const std::string& summary, Stage stage, bool has_cause) const;
  bool reap_saver();
  bool speaks_for_job(bool has_cause) const;

  const Options& options_;
  const RankIdentity& self_;
  std::optional<std::string> json_path_;
  bool can_replace_json_;  // it is a file, and no stream
  NodeParts parts_;
  bool has_parts_ = false;  // rank 0's helper has made their directory
  Stage stage_ = Stage::running;
  bool has_failed_ = false;  // and has said so
  pid_t saver_ = 0;
  std::int64_t began_ns_ = 0;
  std::int64_t due_ns_ = 0;
  std::int64_t alarm_look_ns_ = 0;
  std::int64_t cost_ns_ = 0;  // of the last save
};

}  // namespace hwtap::mpi

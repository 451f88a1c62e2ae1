// What hwtap run and hwtap record share: they run a command, and follow it as well as they can. Once the
// command may start, no failure of hwtap's stops it.
#pragma once

#include <functional>

#include "consumers/stream/live_feed.hpp"
#include "consumers/tools/cli/arguments.hpp"
#include "consumers/tools/cli/cpu_guard.hpp"
#include "consumers/tools/launch/command.hpp"
#include "consumers/tools/launch/recorder_election.hpp"

namespace hwtap::cli {

class WatchedRun {
 public:
  // Construct this before anything else, as launch::Command requires.
  explicit WatchedRun(const Arguments& args) : args_(args), command_(args.words) {}

  // Finds or starts an engine. With a command to run, only the user's mistakes throw; after any other failure
  // the command runs with no engine.
  void connect(launch::EngineUse use);

  // Runs the command, if there is one, and feeds the sink until the run ends. `go_on` is asked after each
  // poll. Returns false if the sink never got the run's start; after a later failure the sink lacks only the
  // end. Throws launch::CannotRun.
  bool follow(stream::FeedOptions options, stream::Sink& sink, const std::function<bool()>& go_on,
              launch::RecorderElection* election = nullptr);

  void run_unfollowed(const std::vector<std::string>& environment = {});

  bool has_failed() const { return has_failed_; }
  const launch::Ending& ending() const { return ending_; }

 private:
  bool attempt(const std::function<void()>& step);
  void await_command(stream::LiveFeed* feed, CpuGuard* cpus, const std::function<bool()>& go_on);

  const Arguments& args_;
  launch::Command command_;
  std::optional<launch::EngineConnection> connection_;
  std::vector<std::string> notes_;
  bool has_failed_ = false;
  launch::Ending ending_;
};

}  // namespace hwtap::cli

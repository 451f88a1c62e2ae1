// What hwtap run and hwtap record share: a command, followed as well as can be. Once it may start, no failure
// of ours stops it.
#pragma once

#include <functional>

#include "consumers/stream/live_feed.hpp"
#include "consumers/tools/cli/connection.hpp"
#include "consumers/tools/launch/command.hpp"
#include "consumers/tools/launch/recorder_election.hpp"

namespace hwtap::cli {

class WatchedRun {
 public:
  // Make it first: see launch::Command.
  explicit WatchedRun(const Request& request) : request_(request), command_(request.words) {}

  // Finds or starts an engine. For a command it throws only at the user's mistakes, and otherwise does
  // without.
  void connect();

  // Runs the command, if there is one, and feeds the sink until it ends. `go_on` is asked after each poll.
  // False if the sink has not had the run's start; after a later failure it lacks only the end.
  // It throws launch::CannotRun.
  bool follow(stream::FeedOptions options, stream::Sink& sink, const std::function<bool()>& go_on,
              launch::RecorderElection* election = nullptr);

  void run_unfollowed(const std::vector<std::string>& environment = {});

  bool has_failed() const { return has_failed_; }
  const launch::Ending& ending() const { return ending_; }

 private:
  bool attempt(const std::function<void()>& step);
  void await_command(stream::LiveFeed* feed, const std::function<bool()>& go_on, model::End& end);

  const Request& request_;
  launch::Command command_;
  std::optional<Connection> connection_;
  std::vector<std::string> notes_;
  bool has_failed_ = false;
  launch::Ending ending_;
};

}  // namespace hwtap::cli

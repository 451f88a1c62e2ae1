// A follower within the program that it follows.
#pragma once

#include <unistd.h>

#include <exception>
#include <future>
#include <thread>

#include "consumers/analysis/follower.hpp"
#include "consumers/stream/live_feed.hpp"

namespace hwtap::api {

class OwnRun {
 public:
  OwnRun(const stream::Locator& locator, const model::Patterns& patterns, std::uint32_t flags);
  ~OwnRun() { join(); }

  // True in a child of fork, which has neither the thread nor the rings.
  bool is_inherited() const { return pid_ != getpid(); }

  void poll();

  // The first call ends the run.
  const model::Summary& summary();

 private:
  void keep_polling() noexcept;
  void join();

  analysis::Follower follower_;
  stream::LiveFeed feed_;

  pid_t pid_ = getpid();
  const model::Summary* summary_ = nullptr;
  std::exception_ptr failure_;
  std::promise<void> stop_;
  std::thread thread_;
};

}  // namespace hwtap::api

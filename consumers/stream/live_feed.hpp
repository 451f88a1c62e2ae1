// Merges engines' samples, threads' marks and other producers' records into one stream, ordered by time.
#pragma once

#include "consumers/stream/engine_feed.hpp"
#include "consumers/stream/marks/mark_feed.hpp"

namespace hwtap::stream {

class LiveFeed {
 public:
  // The first engine is the node's. Any others add devices that it cannot see.
  LiveFeed(std::vector<EngineChoice> engines, FeedOptions options, Sink& sink);

  // Adds a producer that gives its records to the same sink. The producer must outlast the feed.
  void add(Producer& producer) { producers_.push_back(&producer); }

  // Starts the run now, and fills in the time and the host of `start`.
  void start(Start start);

  // Delivers the records that are due, and returns how soon to poll again.
  std::chrono::nanoseconds poll();

  // Waits for the samples that close the run.
  void finish(End end);

 private:
  void collect();
  void deliver(std::int64_t until_ns);
  void tell_clock_and_sources();

  FeedOptions options_;
  Sink& sink_;
  MarkFeed marks_;
  std::uint32_t group_count_ = 0;
  std::deque<EngineFeed> engines_;
  std::vector<Producer*> producers_;  // all but the marks, which end with the run
  std::int64_t looked_ns_ = 0;
  std::int64_t told_ns_ = 0;
  std::int64_t told_offset_ns_ = 0;  // of the wall clock from the monotonic one
  std::int64_t busy_until_ns_ = 0;
  std::map<std::string, shm::Source> sources_;
};

}  // namespace hwtap::stream

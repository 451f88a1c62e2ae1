// Merges engines' samples, threads' marks and any other producers into one stream, in the order of their
// times.
#pragma once

#include "consumers/stream/engine_feed.hpp"
#include "consumers/stream/marks/mark_feed.hpp"

namespace hwtap::stream {

class LiveFeed {
 public:
  // The first engine is the node's. Any others add devices that it cannot see.
  LiveFeed(std::vector<EngineChoice> engines, FeedOptions options, Sink& sink);

  // A producer that gives its records to the same sink. It must outlast this.
  void add(Producer& producer) { producers_.push_back(&producer); }

  // The run starts now. It fills in the time and the host.
  void start(Start start);

  // Returns how soon to call it again.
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
  std::int64_t told_offset_ns_ = 0;  // of the wall clock
  std::int64_t busy_until_ns_ = 0;
  std::map<std::string, shm::Source> sources_;
};

}  // namespace hwtap::stream

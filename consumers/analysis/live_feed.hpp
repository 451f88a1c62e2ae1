// Drains a segment's samples and the threads' marks into one stream, in the order of their times.
// It follows an engine that restarts, and works with none.
#pragma once

#include "consumers/analysis/marks/tracks.hpp"
#include "consumers/analysis/sample_drain.hpp"
#include "consumers/analysis/selection.hpp"
#include "consumers/api/locator.hpp"

namespace hwtap::analysis {

struct FeedOptions {
  std::optional<std::string> marks_directory;  // without one, this process's marks
  Patterns patterns;
  bool keeps_only_patterns = false;

  // With no patterns: whether every metric is wanted, or only those of a short summary.
  bool wants_all = true;
};

class LiveFeed {
 public:
  LiveFeed(api::Locator locator, FeedOptions options, Sink& sink);

  bool has_engine() const { return segment_ && segment_->alive(); }

  // The run starts now. It fills in the time and the host.
  void start(Start start);

  // Returns how soon to call it again.
  std::chrono::nanoseconds poll();

  // Waits for the samples that close the run.
  void finish(const End& end);

 private:
  struct Group {
    std::unique_ptr<SampleDrain> drain;
    bool wanted = false;
    bool named = false;
  };

  void look_for_engine();
  void declare_groups(std::int64_t from_ns);
  void collect_samples();
  void deliver(std::int64_t until_ns);
  void tell_clock_and_sources();
  bool awaits_sample(std::int64_t end_ns) const;

  api::Locator locator_;
  FeedOptions options_;
  Sink& sink_;
  Tracks tracks_;
  std::unique_ptr<shm::SegmentReader> segment_;
  std::vector<Group> groups_;
  std::uint32_t group_count_ = 0;
  std::optional<Gap> gap_;
  std::int64_t start_ns_ = 0;
  std::int64_t latest_ns_ = 0;
  std::int64_t looked_ns_ = 0;
  std::int64_t told_ns_ = 0;
  std::int64_t busy_until_ns_ = 0;
  std::map<std::string, shm::Source> sources_;
};

}  // namespace hwtap::analysis

// What a reader asks of its engine: samples and periods for its handles, and whatever is resting of the
// metrics that it looks for.
#pragma once

#include <mutex>
#include <set>

#include "consumers/stream/handles/catalogue.hpp"
#include "consumers/stream/handles/fork_guard.hpp"
#include "consumers/stream/handles/reads.hpp"
#include "consumers/stream/request_line.hpp"

namespace hwtap::stream {

class Attachment;

// Any thread may call it. An empty list of metrics means all.
class ReaderRequests {
 public:
  explicit ReaderRequests(Attachment& reader) : reader_(reader) {}

  // The attachment calls the first with each segment, and the second whenever it is refreshed.
  void aim_at(const shm::SegmentReader& segment);
  void restore();

  // These three throw Failure if there is no answer.
  shm::Answer sample_now(Metrics metrics);
  shm::Answer request_period(Metrics metrics, std::int64_t period_ns);
  shm::Answer holders();

  // On an engine that has left sources for later, starts them if the pattern may match their metrics, and
  // waits for them.
  void start_sources_for(const Pattern& pattern);

  // Holds the demand period of those of the metrics' groups that rest, and has them sampled. A failure leaves
  // them resting.
  void wake(Metrics metrics);

  bool is_on_demand() const { return is_on_demand_; }

 private:
  void start_source_named(const std::string& name);
  RequestLine::Groups groups_of(Metrics metrics, bool only_resting = false);
  shm::Answer required(const std::optional<shm::Answer>& answer) const;

  Attachment& reader_;
  std::atomic<bool> is_on_demand_{false};
  std::atomic<bool> has_started_sources_{false};
  std::atomic<bool> has_awaited_sources_{false};
  std::mutex mutex_;
  RequestLine line_;
  std::set<std::string> decided_;  // the groups that this reader has asked a period for
  bool has_decided_all_ = false;
  ForkGuard fork_guard_{mutex_, [] {}};
};

}  // namespace hwtap::stream

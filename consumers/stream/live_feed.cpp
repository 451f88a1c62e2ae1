#include "consumers/stream/live_feed.hpp"

#include <sys/utsname.h>

#include <queue>
#include <thread>

#include "base/time.hpp"

namespace hwtap::stream {
namespace {

using namespace std::chrono_literals;

// How long a record is held, in case one with an earlier time is yet to be published.
constexpr std::int64_t kHoldNs = 100'000'000;
constexpr std::int64_t kLookEveryNs = kHoldNs / 4;
constexpr std::int64_t kTellEveryNs = 5'000'000'000;

// A thread that is held up between its readings of the two clocks must not take that for a step.
std::int64_t wall_offset_ns() {
  constexpr std::int64_t kLongestReadNs = 1'000'000;
  for (int tries = 1;; ++tries) {
    const std::int64_t before_ns = monotonic_ns();
    const std::int64_t wall_ns = clock_ns(CLOCK_REALTIME);
    if (monotonic_ns() - before_ns < kLongestReadNs || tries == 10) return wall_ns - before_ns;
  }
}

}  // namespace

LiveFeed::LiveFeed(std::vector<EngineChoice> engines, FeedOptions options, Sink& sink)
    : options_(std::move(options)), sink_(sink), marks_(options_.marks_directory, sink) {
  for (EngineChoice& choice : engines) {
    add(engines_.emplace_back(std::move(choice), options_, group_count_, sink));
    engines_.back().look_for_engine();
  }
}

void LiveFeed::collect() {
  for (Producer* producer : producers_) producer->collect();
}

// Merges by time: the drain with the earliest record delivers until another has an earlier one.
void LiveFeed::deliver(std::int64_t until_ns) {
  std::vector<Drain*> drains;
  marks_.add_drains(drains);
  for (Producer* producer : producers_) producer->add_drains(drains);
  using Turn = std::pair<std::int64_t, std::size_t>;
  std::priority_queue<Turn, std::vector<Turn>, std::greater<>> turns;
  const auto line_up = [&](std::size_t i) {
    if (drains[i]->next_ns() <= until_ns) turns.emplace(drains[i]->next_ns(), i);
  };
  for (std::size_t i = 0; i < drains.size(); ++i) line_up(i);
  while (!turns.empty()) {
    const std::size_t first = turns.top().second;
    turns.pop();
    drains[first]->deliver(turns.empty() ? until_ns : turns.top().first);
    line_up(first);
  }
}

void LiveFeed::tell_clock_and_sources() {
  told_ns_ = monotonic_ns();
  told_offset_ns_ = wall_offset_ns();
  sink_.clock(told_ns_, told_ns_ + told_offset_ns_);
  for (const shm::Source& source : engines_.front().sources()) {
    shm::Source& known = sources_[source.name];
    if (known != source) sink_.source(known = source);
  }
}

void LiveFeed::start(Start start) {
  utsname system{};
  uname(&system);
  start.host = system.nodename;
  for (const Pattern& pattern : options_.keeps_only_patterns ? options_.patterns : Patterns())
    start.patterns.push_back(pattern.text());
  tell_clock_and_sources();
  for (EngineFeed& engine : engines_) engine.prepare();
  // The sources are known only after prepare(), and a recorder may be killed before they are next sent.
  tell_clock_and_sources();
  deliver(kLatestNs);
  start.time_ns = looked_ns_ = monotonic_ns();
  for (EngineFeed& engine : engines_) engine.start(start.time_ns);
  marks_.collect();
  sink_.start(start);
}

std::chrono::nanoseconds LiveFeed::poll() {
  const std::int64_t now_ns = monotonic_ns();
  if (now_ns - looked_ns_ >= kLookEveryNs) {
    looked_ns_ = now_ns;
    for (EngineFeed& engine : engines_) engine.look_for_engine();
  }
  if (now_ns - told_ns_ >= kTellEveryNs || is_clock_step(told_offset_ns_, wall_offset_ns()))
    tell_clock_and_sources();
  marks_.collect();
  if (marks_.fullest() > shm::MarkRing::kEntries / 16) busy_until_ns_ = now_ns + kHoldNs;
  collect();
  deliver(now_ns - kHoldNs);
  std::chrono::nanoseconds pause = now_ns < busy_until_ns_ ? 200us : 20ms;
  for (const EngineFeed& engine : engines_)
    pause = std::min(pause, std::chrono::nanoseconds(engine.shortest_history_ns() / 4));
  return std::max<std::chrono::nanoseconds>(pause, 100us);
}

void LiveFeed::finish(End end) {
  marks_.seal(end);
  for (EngineFeed& engine : engines_) engine.look_for_engine();
  collect();
  deliver(end.time_ns);
  sink_.end(end);
  const auto awaits_sample = [&](const EngineFeed& engine) { return engine.awaits_sample(end.time_ns); };
  for (; std::ranges::any_of(engines_, awaits_sample); deliver(kLatestNs)) {
    std::this_thread::sleep_for(500us);
    collect();
  }
  collect();
  deliver(kLatestNs);
  for (EngineFeed& engine : engines_) engine.finish(end.time_ns);
  tell_clock_and_sources();
}

}  // namespace hwtap::stream

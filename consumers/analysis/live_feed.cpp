#include "consumers/analysis/live_feed.hpp"

#include <sys/utsname.h>

#include <queue>
#include <thread>

#include "shm/clock.hpp"

namespace hwtap::analysis {
namespace {

using namespace std::chrono_literals;

// How long an event is held, in case one with an earlier time is yet to be published.
constexpr std::int64_t kHoldNs = 100'000'000;
constexpr std::int64_t kLookEveryNs = kHoldNs / 4;
constexpr std::int64_t kTellEveryNs = 5'000'000'000;
constexpr std::int64_t kSlowestAwaitedNs = 2'000'000'000;

}  // namespace

LiveFeed::LiveFeed(api::Locator locator, FeedOptions options, Sink& sink)
    : locator_(std::move(locator)),
      options_(std::move(options)),
      sink_(sink),
      tracks_(options_.marks_directory, sink) {
  look_for_engine();
}

void LiveFeed::look_for_engine() {
  std::unique_ptr<shm::SegmentReader> found;
  try {
    found = locator_.attach();
  } catch (const shm::AttachError&) {
    return;
  }
  if (!found->alive()) return;
  // An engine started in another default place is no reason to leave a live one.
  if (segment_ &&
      (found->instance() == segment_->instance() || (found->path() != segment_->path() && has_engine())))
    return;
  if (start_ns_ != 0) {
    collect_samples();
    gap_ = {.begin_ns = gap_ ? gap_->begin_ns : latest_ns_, .restarted = segment_ != nullptr};
  }
  for (const Group& group : groups_) group.drain->seal();
  segment_ = std::move(found);
}

void LiveFeed::declare_groups(std::int64_t from_ns) {
  while (const auto mapped = segment_ ? segment_->next_group() : std::nullopt) {
    const std::vector<shm::Metric>& all = mapped->group.metrics;
    Group group;
    std::vector<std::uint32_t> kept;
    std::vector<std::uint32_t> place(all.size(), shm::kNoDivisor);
    shm::Group declared{mapped->group.name, mapped->group.period};
    for (std::uint32_t i = 0; i < all.size(); ++i) {
      const bool named = matches(options_.patterns, all[i]);
      if (options_.keeps_only_patterns && !options_.patterns.empty() && !named) continue;
      const bool by_default =
          options_.patterns.empty() && (options_.wants_all || (all[i].flags & shm::kHeadline) != 0);
      group.named |= named;
      group.wanted |= named || (by_default && !is_engines(all[i])) ||
                      (all[i].flags & (shm::kDisturbance | shm::kEnergyPart)) != 0;
      place[i] = static_cast<std::uint32_t>(kept.size());
      kept.push_back(i);
      declared.metrics.push_back(all[i]);
    }
    if (kept.empty()) continue;
    for (shm::Metric& metric : declared.metrics) {
      if (metric.divisor < place.size()) metric.divisor = place[metric.divisor];
    }
    sink_.group(declared);
    group.drain = std::make_unique<SampleDrain>(*mapped, kept, group_count_++, segment_->clock_offset_ns(),
                                                from_ns, sink_);
    groups_.push_back(std::move(group));
  }
}

void LiveFeed::collect_samples() {
  // First, so that a sample which comes meanwhile closes the gap.
  if (!gap_ && !has_engine()) gap_ = {.begin_ns = kLatestNs};
  declare_groups(start_ns_);
  std::int64_t earliest_ns = Drain::kNothing;
  for (const Group& group : groups_) {
    earliest_ns = std::min(earliest_ns, group.drain->collect());
    latest_ns_ = std::max(latest_ns_, group.drain->latest_ns());
  }
  if (gap_ && gap_->begin_ns == kLatestNs) {
    gap_->begin_ns = latest_ns_;
  } else if (gap_ && earliest_ns != Drain::kNothing && has_engine()) {
    gap_->end_ns = std::max(earliest_ns, gap_->begin_ns);
    sink_.gap(*gap_);
    gap_.reset();
  }
}

void LiveFeed::deliver(std::int64_t until_ns) {
  std::vector<Drain*> drains;
  tracks_.add_drains(drains);
  for (const Group& group : groups_) drains.push_back(group.drain.get());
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
  std::erase_if(groups_, [](const Group& group) {
    return group.drain->is_sealed() && group.drain->next_ns() == Drain::kNothing;
  });
}

void LiveFeed::tell_clock_and_sources() {
  told_ns_ = shm::monotonic_ns();
  sink_.clock(told_ns_, shm::clock_ns(CLOCK_REALTIME));
  for (const shm::Source& source : segment_ ? segment_->sources() : std::vector<shm::Source>()) {
    shm::Source& known = sources_[source.name];
    if (known.name.empty() || known.state != source.state || known.reason != source.reason)
      sink_.source(known = source);
  }
}

void LiveFeed::start(Start start) {
  utsname system{};
  uname(&system);
  start.host = system.nodename;
  for (const api::Pattern& pattern : options_.keeps_only_patterns ? options_.patterns : Patterns())
    start.patterns.push_back(pattern.text());
  tell_clock_and_sources();
  declare_groups(shm::monotonic_ns());
  for (const Group& group : groups_) group.drain->collect();
  deliver(kLatestNs);
  start.time_ns = start_ns_ = latest_ns_ = looked_ns_ = shm::monotonic_ns();
  tracks_.collect();
  sink_.start(start);
}

std::chrono::nanoseconds LiveFeed::poll() {
  const std::int64_t now_ns = shm::monotonic_ns();
  if (now_ns - looked_ns_ >= kLookEveryNs) {
    looked_ns_ = now_ns;
    look_for_engine();
  }
  if (now_ns - told_ns_ >= kTellEveryNs) tell_clock_and_sources();
  if (tracks_.collect() > MarkRing::kEntries / 16) busy_until_ns_ = now_ns + kHoldNs;
  collect_samples();
  deliver(now_ns - kHoldNs);
  std::chrono::nanoseconds pause = now_ns < busy_until_ns_ ? 200us : 20ms;
  for (const Group& group : groups_)
    pause = std::min(pause, std::chrono::nanoseconds(group.drain->history_ns() / 4));
  return std::max<std::chrono::nanoseconds>(pause, 100us);
}

// A slow group is worth the wait if it was asked for, if there is no faster one, or after a long run.
bool LiveFeed::awaits_sample(std::int64_t end_ns) const {
  std::int64_t fastest_ns = kLatestNs;
  for (const Group& group : groups_) {
    if (group.wanted) fastest_ns = std::min(fastest_ns, group.drain->period_ns());
  }
  const std::int64_t now_ns = shm::monotonic_ns();
  return has_engine() && std::ranges::any_of(groups_, [&](const Group& group) {
           const std::int64_t period_ns = group.drain->period_ns();
           const bool worth_it =
               group.named || period_ns == fastest_ns || end_ns - start_ns_ >= 4 * period_ns;
           return group.wanted &&
                  (period_ns <= kSlowestExactNs || (worth_it && period_ns <= kSlowestAwaitedNs)) &&
                  group.drain->owes_sample(end_ns, now_ns);
         });
}

void LiveFeed::finish(const End& end) {
  tracks_.seal(end.time_ns);
  look_for_engine();
  collect_samples();
  deliver(end.time_ns);
  sink_.end(end);
  for (; awaits_sample(end.time_ns); deliver(kLatestNs)) {
    std::this_thread::sleep_for(500us);
    collect_samples();
  }
  collect_samples();
  deliver(kLatestNs);
  if (gap_ && gap_->begin_ns < end.time_ns) sink_.gap({gap_->begin_ns, end.time_ns, gap_->restarted});
  tell_clock_and_sources();
}

}  // namespace hwtap::analysis

#include "consumers/analysis/account/share_fold.hpp"

#include <algorithm>

namespace hwtap::analysis {
namespace {

// Threads that are never read, as in a recording with no account, would otherwise hold ever more.
constexpr std::size_t kMostHeldEntries = 1 << 18;

// The kernel adds a running thread's time at its tick, which is usually this long or shorter.
constexpr double kTickSeconds = 0.004;

}  // namespace

void ShareFold::forget_inside(Track& track) {
  held_ -= track.inside_ns.size();
  track.inside_ns.clear();
}

void ShareFold::thread(std::uint32_t track, std::uint32_t tid) {
  Track& state = tracks_[track];
  if (state.tid != tid) forget_inside(state);
  if (const auto old = tracks_by_tid_.find(state.tid); old != tracks_by_tid_.end() && old->second == track)
    tracks_by_tid_.erase(old);
  state.tid = tid;
  tracks_by_tid_[tid] = track;
}

void ShareFold::add_inside(Track& track, const Open& open, std::int64_t until_ns) {
  if (until_ns <= open.since_ns || (held_ >= kMostHeldEntries && !track.inside_ns.contains(open.name)))
    return;
  const auto [inside, is_new] = track.inside_ns.try_emplace(open.name);
  held_ += is_new;
  inside->second += static_cast<double>(until_ns - open.since_ns);
}

void ShareFold::mark(const Mark& mark) {
  Track& track = tracks_[mark.track];
  if (mark.kind == MarkKind::begin) {
    if (held_ >= kMostHeldEntries) return;
    track.open.push_back({mark.name, mark.time_ns});
    ++held_;
  } else if (!track.open.empty() && track.open.back().name == mark.name) {
    add_inside(track, track.open.back(), mark.time_ns);
    track.open.pop_back();
    --held_;
  }
}

void ShareFold::usage(const ThreadUsage& usage) {
  const auto number = tracks_by_tid_.find(usage.tid);
  if (number == tracks_by_tid_.end() || usage.end_ns <= usage.begin_ns) return;
  Track& track = tracks_[number->second];
  // Regions nest 64 deep, unless a recording is damaged.
  for (Open& open : std::span(track.open).first(std::min<std::size_t>(track.open.size(), 64))) {
    add_inside(track, open, usage.end_ns);
    open.since_ns = std::max(open.since_ns, usage.end_ns);
  }
  const double seconds = seconds_of(usage.end_ns - usage.begin_ns);
  for (const auto& [name, inside_ns] : track.inside_ns) {
    const double inside = std::min(inside_ns / 1e9, seconds);
    const double part = inside / seconds;
    Sums& sums = by_name_[name];
    sums.covered += inside;
    sums.doubt += std::min(inside, seconds - inside);
    sums.share.user_seconds += part * seconds_of(usage.used.user_ns);
    sums.share.system_seconds += part * seconds_of(usage.used.system_ns);
    sums.share.wait_seconds += part * seconds_of(usage.used.wait_ns);
    sums.share.minor_faults += part * static_cast<double>(usage.used.minor_faults);
    sums.share.major_faults += part * static_cast<double>(usage.used.major_faults);
  }
  forget_inside(track);
}

std::optional<RegionShare> ShareFold::share_of(std::uint32_t name, double seconds) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end() || seconds <= 0 || found->second.covered < seconds / 2) return std::nullopt;
  const Sums& sums = found->second;
  RegionShare share = sums.share;
  const double active = share.user_seconds + share.system_seconds + share.wait_seconds;
  const double scale = seconds / std::max(sums.covered, active);
  for (double* time : {&share.user_seconds, &share.system_seconds, &share.wait_seconds}) *time *= scale;
  share.blocked_seconds = std::max(seconds - scale * active, 0.0);
  share.estimate = sums.doubt + std::abs(seconds - sums.covered) + kTickSeconds > 0.05 * seconds;
  return share;
}

}  // namespace hwtap::analysis

#include "consumers/analysis/blame/timeline_split.hpp"

#include <map>
#include <span>
#include <utility>

namespace hwtap::analysis {
namespace {

using model::Blamed;
using model::BlamePiece;
using model::Delay;
using model::Event;

// Some events, in the order of their begins.
using Layer = std::vector<const Event*>;

// A waking can come just before its thread has left the CPU.
constexpr std::int64_t kEarlyWakingNs = 10'000;

// A move this soon after a waking is the choice of a CPU for it, and ends no wait.
constexpr std::int64_t kPlacingNs = 20'000;

// All the time in these is for storage's sake.
constexpr std::array kSyncCalls{"fsync",           "fdatasync", "sync",         "syncfs",
                                "sync_file_range", "msync",     "io_getevents", "io_pgetevents"};

// An uninterruptible sleep in one of these is a wait for a file system, whether or not the kernel calls it
// I/O.
constexpr std::array kFileCalls{"read",      "write",     "pread64",  "pwrite64",  "readv",  "writev",
                                "preadv",    "pwritev",   "preadv2",  "pwritev2",  "open",   "openat",
                                "close",     "rename",    "renameat", "renameat2", "unlink", "unlinkat",
                                "fallocate", "ftruncate", "sendfile"};

bool is_among(std::span<const char* const> calls, const std::string& call) {
  return std::ranges::count(calls, call) > 0;
}

// The last event that had begun by this time, or null.
const Event* last_begun(const Layer& layer, std::int64_t time_ns) {
  const auto after = std::ranges::upper_bound(layer, time_ns, {}, &Event::begin_ns);
  return after == layer.begin() ? nullptr : after[-1];
}

const Event* under_way(const Layer& layer, std::int64_t time_ns) {
  const Event* event = last_begun(layer, time_ns);
  return event != nullptr && event->end_ns > time_ns ? event : nullptr;
}

// Gives each moment to the first claim on it, so the most particular causes claim first.
class Splitter {
 public:
  Splitter(const model::MarkTimeline& timeline, std::int64_t begin_ns, std::int64_t end_ns)
      : has_wakings_(timeline.evidence == model::Evidence::kernel), begin_ns_(begin_ns), end_ns_(end_ns) {
    if (begin_ns < end_ns) free_[end_ns] = begin_ns;
    Layer all;
    for (const Event& event : timeline.events) all.push_back(&event);
    std::ranges::stable_sort(all, {}, &Event::begin_ns);
    for (const Event* event : all) {
      const bool is_task = event->kind == Event::Kind::task_ran;
      if (is_task && event->who.tid == timeline.tid) {
        own_runs_.push_back(event);
      } else if (is_task || event->kind == Event::Kind::idle) {
        others_[event->cpu].push_back(event);
      } else {
        layers_[event->kind].push_back(event);
      }
    }
  }

  std::vector<BlamePiece> split() {
    using enum Event::Kind;
    claim_each(lost, Delay::unexplained);
    for (std::size_t i = 0; i < own_runs_.size(); ++i)
      claim_gap(i == 0 ? nullptr : own_runs_[i - 1], own_runs_[i]);
    if (own_runs_.empty()) {
      claim(begin_ns_, end_ns_, {});
    } else {
      claim_gap(own_runs_.back(), nullptr);
    }
    claim_each(tlb_shootdown, Delay::tlb_shootdown);
    claim_each(interrupt, Delay::interrupts);
    claim_each(softirq, Delay::softirq);
    claim_each(page_fault, Delay::page_faults);
    for (const Event* call : layers_[system_call])
      claim(call->begin_ns, call->end_ns,
            {is_among(kSyncCalls, call->who.name) ? Delay::io : Delay::system_call, {}, call->who.name});
    claim_each(untraced, Delay::unexplained);
    for (const Event* theft : layers_[stolen]) claim_theft(*theft);
    claim(begin_ns_, end_ns_, {Delay::own_code});
    std::ranges::sort(pieces_, {}, &BlamePiece::begin_ns);
    return std::move(pieces_);
  }

 private:
  // Takes what is still free of a span, up to `most_ns` of it. Returns how much that was.
  std::int64_t claim(std::int64_t begin_ns, std::int64_t end_ns, const Blamed& what,
                     std::int64_t most_ns = INT64_MAX) {
    std::int64_t taken_ns = 0;
    auto next = free_.upper_bound(begin_ns);
    while (begin_ns < end_ns && taken_ns < most_ns && next != free_.end() && next->second < end_ns) {
      const auto [free_end_ns, free_begin_ns] = *next;
      const std::int64_t from_ns = std::max(begin_ns, free_begin_ns);
      const std::int64_t to_ns =
          from_ns + std::min(std::min(end_ns, free_end_ns) - from_ns, most_ns - taken_ns);
      pieces_.push_back({from_ns, to_ns, what});
      taken_ns += to_ns - from_ns;
      if (to_ns < free_end_ns) {
        next->second = to_ns;
      } else {
        next = free_.erase(next);
      }
      if (free_begin_ns < from_ns) free_.emplace_hint(next, from_ns, free_begin_ns);
    }
    return taken_ns;
  }

  void claim_each(Event::Kind kind, Delay cause) {
    for (const Event* event : layers_[kind]) claim(event->begin_ns, event->end_ns, {cause, event->who});
  }

  // Nothing says where in its span the time was stolen, so that much of the thread's own is in doubt.
  void claim_theft(const Event& theft) {
    std::int64_t left_ns = theft.amount_ns;
    auto run = std::ranges::upper_bound(own_runs_, theft.begin_ns, {}, &Event::begin_ns);
    if (run != own_runs_.begin()) --run;
    for (; run != own_runs_.end() && (*run)->begin_ns < theft.end_ns && left_ns > 0 && steps_left_-- > 0;
         ++run) {
      if ((*run)->cpu == theft.cpu)
        left_ns -= claim(std::max(theft.begin_ns, (*run)->begin_ns), std::min(theft.end_ns, (*run)->end_ns),
                         {}, left_ns);
    }
  }

  Blamed sleep_of(Event::Exit exit, std::int64_t time_ns, const Event* waking) {
    const Event* in_call = under_way(layers_[Event::Kind::system_call], time_ns);
    const std::string call = in_call == nullptr ? "" : in_call->who.name;
    // Without the kernel's word, a sleep within a fault is taken for the read of its page.
    if (under_way(layers_[Event::Kind::page_fault], time_ns) != nullptr &&
        (exit == Event::Exit::io_wait || !has_wakings_))
      return {Delay::page_faults};
    if (exit == Event::Exit::io_wait || is_among(kSyncCalls, call) ||
        (exit == Event::Exit::uninterruptible && is_among(kFileCalls, call)))
      return {Delay::io, {}, call};
    return {Delay::blocked, waking == nullptr ? model::Actor() : waking->who, call};
  }

  // The thread was ready to run. A CPU that stood idle meanwhile was waking up, which counts with the sleep
  // before.
  void claim_wait_on(std::int64_t begin_ns, std::int64_t end_ns, std::int32_t cpu, const Blamed& while_idle) {
    const Layer& tasks = others_[cpu];
    auto task = std::ranges::upper_bound(tasks, begin_ns, {}, &Event::begin_ns);
    if (task != tasks.begin()) --task;
    for (; task != tasks.end() && (*task)->begin_ns < end_ns && steps_left_-- > 0; ++task) {
      claim(std::max(begin_ns, (*task)->begin_ns), std::min(end_ns, (*task)->end_ns),
            (*task)->kind == Event::Kind::idle ? while_idle : Blamed{Delay::preempted, (*task)->who});
    }
  }

  // The thread waited on the CPU that it had left, until it was moved to another.
  void claim_wait(std::int64_t ready_ns, const Event* before, const Event* after, const Blamed& while_idle) {
    const std::int64_t end_ns = after == nullptr ? end_ns_ : after->begin_ns;
    const Layer& moves = layers_[Event::Kind::moved];
    auto move =
        std::ranges::lower_bound(moves, before == nullptr ? begin_ns_ : before->end_ns, {}, &Event::begin_ns);
    const bool is_moved = move != moves.end() && (*move)->begin_ns <= end_ns;
    const Event* first = is_moved || after == nullptr ? before : after;
    std::int32_t cpu = first == nullptr ? -1 : first->cpu;
    for (; move != moves.end() && (*move)->begin_ns <= end_ns && steps_left_-- > 0; ++move) {
      if ((*move)->begin_ns > ready_ns + kPlacingNs)
        claim_wait_on(std::exchange(ready_ns, (*move)->begin_ns), (*move)->begin_ns, cpu, while_idle);
      cpu = (*move)->cpu;
    }
    claim_wait_on(ready_ns, end_ns, cpu, while_idle);
  }

  // The time between two of the thread's runs, either of which may be beyond the mark.
  void claim_gap(const Event* before, const Event* after) {
    using enum Event::Exit;
    const std::int64_t begin_ns = before == nullptr ? begin_ns_ : before->end_ns;
    const std::int64_t end_ns = after == nullptr ? end_ns_ : after->begin_ns;
    if (begin_ns >= end_ns) return;
    const Event::Exit exit = before == nullptr ? unknown : before->exit;
    const Event* waking = last_begun(layers_[Event::Kind::waking], end_ns);
    if (waking != nullptr && waking->begin_ns < begin_ns - kEarlyWakingNs) waking = nullptr;
    if (exit == throttled) {
      claim(begin_ns, end_ns, {Delay::throttled});
    } else if (exit == preempted) {
      claim_wait(begin_ns, before, after, {});
      if (!has_wakings_) claim(begin_ns, end_ns, {Delay::preempted});
    } else if (exit != unknown || waking != nullptr) {
      const Blamed sleep = sleep_of(exit, begin_ns, waking);
      claim(begin_ns, waking == nullptr ? end_ns : waking->begin_ns, sleep);
      if (waking != nullptr && waking->exit == throttled) claim(begin_ns, end_ns, {Delay::throttled});
      if (waking != nullptr) claim_wait(std::max(begin_ns, waking->begin_ns), before, after, sleep);
    } else if (after != nullptr) {
      claim_wait(begin_ns, before, after, {});
    }
    claim(begin_ns, end_ns, {});
  }

  bool has_wakings_;
  std::int64_t begin_ns_;
  std::int64_t end_ns_;
  Layer own_runs_;
  std::map<std::int32_t, Layer> others_;  // tasks and idle times, by CPU
  std::map<Event::Kind, Layer> layers_;
  std::map<std::int64_t, std::int64_t> free_;  // the spans that nothing has claimed: end to begin
  std::vector<BlamePiece> pieces_;

  // Real events hardly overlap, but those of a damaged recording could take quadratic time.
  std::int64_t steps_left_ = 8 * model::MarkTimeline::kMostEvents;
};

}  // namespace

std::vector<BlamePiece> split_by_timeline(const model::MarkTimeline& timeline, std::int64_t begin_ns,
                                          std::int64_t end_ns) {
  return Splitter(timeline, begin_ns, end_ns).split();
}

}  // namespace hwtap::analysis

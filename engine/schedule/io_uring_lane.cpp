#include "engine/schedule/io_uring_lane.hpp"

#include <algorithm>
#include <future>

#include "engine/schedule/threads.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

constexpr std::int64_t kLongestWaitNs = 60'000'000'000;

// How long one sample may keep the next waiting.
constexpr std::int64_t kLongestTurnNs = 1'000'000;

// The kernel does not say what a read cost it. One that took longer than this was probably waiting.
constexpr std::int64_t kMostCostOfAFileNs = 500'000;

}  // namespace

bool IoUringLane::adopt(const std::shared_ptr<Task>& task) {
  std::call_once(started_, [this] {
    std::promise<void> promise;
    const std::future<void> tried = promise.get_future();
    // io_uring's kernel workers belong to the thread that submits, so that thread must be the one to set
    // their limits.
    try {
      start_thread("hwtap-io_uring", [this, done = std::move(promise)]() mutable {
        ring_ = IoUringReader::create(cpus_.mask());
        done.set_value();
        if (ring_) run();
      });
    } catch (const std::system_error&) {
      return;  // at the limit on processes, the worker pool reads the files
    }
    tried.wait();
  });
  if (!ring_) return false;
  inbox_.put(task);
  wake();
  return true;
}

void IoUringLane::wake() noexcept {
  is_woken_ = true;
  ring_->wake();
}

// Queues the job's next request, or finishes its sample.
void IoUringLane::advance(Job& job, std::int64_t now_ns) noexcept {
  while (job.reading == nullptr || job.reading->done()) {
    job.reading = job.task->file(job.next_file++);
    if (job.reading == nullptr) {
      const std::int64_t began_ns = job.task->reading_since_ns();
      job.task->note_cost(std::min(job.task->finish() - began_ns,
                                   kMostCostOfAFileNs * static_cast<std::int64_t>(job.next_file)));
      next_due_ns_ = std::min(next_due_ns_, job.task->due_ns());
      return;
    }
    job.reading->begin(now_ns);
  }
  if (job.reading->suits_io_uring()) return ring_->queue(job.reading->request(), &job);
  job.reading = nullptr;
  job.leaving = true;
  next_due_ns_ = 0;
}

void IoUringLane::line_up_due_jobs(std::int64_t now_ns) {
  next_due_ns_ = now_ns + kLongestWaitNs;
  for (auto place = jobs_.begin(); place != jobs_.end();) {
    Job& job = *place++;
    if (job.reading != nullptr || job.has_turn_coming) continue;
    if (job.task->due_ns() > now_ns && !job.leaving) {
      next_due_ns_ = std::min(next_due_ns_, job.task->due_ns());
    } else if (job.task->end_if_cancelled()) {
      jobs_.erase(std::prev(place));
    } else if (job.leaving) {
      workers_.adopt(job.task);
      jobs_.erase(std::prev(place));
    } else {
      job.has_turn_coming = true;
      in_line_.push_back(&job);
    }
  }
}

void IoUringLane::give_turns() {
  for (;;) {
    const std::int64_t now_ns = monotonic_ns();
    if (in_turn_ != nullptr && (in_turn_->reading == nullptr || now_ns >= turn_ends_ns_)) in_turn_ = nullptr;
    if (in_turn_ != nullptr || in_line_.empty()) return;
    Job& job = *in_line_.front();
    in_line_.pop_front();
    in_turn_ = &job;
    turn_ends_ns_ = now_ns + kLongestTurnNs;
    job.has_turn_coming = false;
    job.task->begin(now_ns);
    job.next_file = 0;
    advance(job, now_ns);
  }
}

void IoUringLane::run() {
  for (;;) {
    if (is_woken_.exchange(false)) next_due_ns_ = 0;
    if (inbox_.waiting()) {
      for (std::shared_ptr<Task>& task : inbox_.take()) {
        task->enter(Lane::io_uring);
        jobs_.push_back({std::move(task)});
      }
      ring_->allow_workers(jobs_.size());
      next_due_ns_ = 0;
    }
    // This comes first, since it lets go of a job that has finished, which lining up may then erase.
    give_turns();
    if (const std::int64_t now_ns = monotonic_ns(); now_ns >= next_due_ns_) {
      line_up_due_jobs(now_ns);
      give_turns();
    }
    ring_->wait(in_line_.empty() ? next_due_ns_ : std::min(next_due_ns_, turn_ends_ns_));
    while (const auto completion = ring_->next_completion()) {
      Job& job = *static_cast<Job*>(completion->owner);
      job.reading->complete(completion->result);
      advance(job, monotonic_ns());
    }
  }
}

}  // namespace hwtap::engine

#include "engine/schedule/io_uring_lane.hpp"

#include <algorithm>
#include <future>

#include "engine/schedule/threads.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

constexpr std::int64_t kLongestWaitNs = 60'000'000'000;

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
  ring_->wake();
  return true;
}

// Queues the job's next request, or finishes its sample.
void IoUringLane::advance(Job& job, std::int64_t now_ns) noexcept {
  while (job.reading == nullptr || job.reading->done()) {
    job.reading = job.task->file(job.next_file++);
    if (job.reading == nullptr) {
      job.task->finish();
      next_due_ns_ = std::min(next_due_ns_, job.task->due_ns());
      return;
    }
    job.reading->begin(now_ns);
  }
  if (job.reading->suits_io_uring()) return ring_->queue(job.reading->request(), &job);
  job.reading = nullptr;
  job.leaving = true;
  next_due_ns_ = std::min(next_due_ns_, job.task->due_ns());
}

void IoUringLane::start_due_jobs(std::int64_t now_ns) {
  next_due_ns_ = now_ns + kLongestWaitNs;
  for (auto place = jobs_.begin(); place != jobs_.end();) {
    Job& job = *place++;
    if (job.reading != nullptr) continue;
    if (job.task->due_ns() > now_ns) {
      next_due_ns_ = std::min(next_due_ns_, job.task->due_ns());
    } else if (job.task->end_if_cancelled()) {
      jobs_.erase(std::prev(place));
    } else if (job.leaving) {
      workers_.adopt(job.task);
      jobs_.erase(std::prev(place));
    } else {
      job.task->begin(now_ns);
      job.next_file = 0;
      advance(job, now_ns);
    }
  }
}

void IoUringLane::run() {
  for (;;) {
    if (inbox_.waiting()) {
      for (std::shared_ptr<Task>& task : inbox_.take()) {
        task->enter(Lane::io_uring);
        jobs_.push_back({std::move(task)});
      }
      ring_->allow_workers(jobs_.size());
      next_due_ns_ = 0;
    }
    if (const std::int64_t now_ns = monotonic_ns(); now_ns >= next_due_ns_) start_due_jobs(now_ns);
    ring_->wait(next_due_ns_);
    while (const auto completion = ring_->next_completion()) {
      Job& job = *static_cast<Job*>(completion->owner);
      job.reading->complete(completion->result);
      advance(job, monotonic_ns());
    }
  }
}

}  // namespace hwtap::engine

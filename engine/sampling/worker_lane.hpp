// A thread for one task, whose reads may then hang with no harm to any other.
#pragma once

#include "engine/sampling/task.hpp"
#include "engine/sampling/threads.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {

// Returns when the task ends.
inline void work(Task& task) {
  pthread_setname_np(pthread_self(), "hwtap-worker");
  task.enter(Lane::worker);
  for (;;) {
    const timespec deadline = shm::to_timespec(task.due_ns());
    if (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr) != 0) continue;
    if (task.end_if_cancelled()) return;
    task.run(shm::monotonic_ns());
  }
}

}  // namespace hwtap::engine

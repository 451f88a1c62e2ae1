#pragma once

#include <pthread.h>

#include <thread>

namespace hwtap::engine {

// The engine's threads are never joined: one may be stuck in a driver for good.
template <class Body>
void start_thread(const char* name, Body body) {
  std::thread([name, work = std::move(body)]() mutable {
    pthread_setname_np(pthread_self(), name);
    work();
  }).detach();
}

// Chores are due together, so that they share a wake-up and warm caches. That is just after a tick, in which
// they would count among the running threads.
inline std::chrono::nanoseconds time_to_chores(std::chrono::nanoseconds period) {
  return period - std::chrono::steady_clock::now().time_since_epoch() % period + std::chrono::milliseconds(2);
}

}  // namespace hwtap::engine

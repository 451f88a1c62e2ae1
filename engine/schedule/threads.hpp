// Starting the engine's threads, and timing their chores.
#pragma once

#include <pthread.h>

#include <chrono>
#include <thread>
#include <utility>

namespace hwtap::engine {

// The engine's threads are never joined: one may be stuck in a driver for good.
template <class Body>
void start_thread(const char* name, Body body) {
  std::thread([name, work = std::move(body)]() mutable {
    pthread_setname_np(pthread_self(), name);
    work();
  }).detach();
}

// The time until chores of this period, such as discovery, are next due. All are due together, so that they
// share a wake-up and warm caches. They come just after a tick, since during one the sample of /proc/stat
// would count them among the running threads.
inline std::chrono::nanoseconds time_to_chores(std::chrono::nanoseconds period) {
  return period - std::chrono::steady_clock::now().time_since_epoch() % period + std::chrono::milliseconds(2);
}

}  // namespace hwtap::engine

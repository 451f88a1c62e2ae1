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

}  // namespace hwtap::engine

#include "consumers/stream/handles/fork_guard.hpp"

#include <pthread.h>

#include <cstdlib>
#include <set>

#include "base/time.hpp"

namespace hwtap::stream {
namespace {

struct Registry {
  std::mutex mutex;
  std::set<ForkGuard*> guards;
  std::int64_t lead_before_ns = 0;
};

// Never destroyed, since a program's own static objects may hold readers.
Registry& registry() {
  static auto& only = *new Registry;
  return only;
}

// Time namespaces leave the wall clock alone.
std::int64_t lead_ns() noexcept { return monotonic_ns() - clock_ns(CLOCK_REALTIME); }

}  // namespace

ForkGuard::ForkGuard(std::mutex& mutex, std::function<void()> follow_clock)
    : mutex_(mutex), follow_clock_(std::move(follow_clock)) {
  Registry& all = registry();
  [[maybe_unused]] static const int registered = pthread_atfork(before, after, in_child);
  const std::scoped_lock lock(all.mutex);
  all.guards.insert(this);
}

ForkGuard::~ForkGuard() {
  const std::scoped_lock lock(registry().mutex);
  registry().guards.erase(this);
}

void ForkGuard::before() noexcept {
  registry().mutex.lock();
  for (ForkGuard* guard : registry().guards) guard->mutex_.lock();
  registry().lead_before_ns = lead_ns();
}

void ForkGuard::after() noexcept {
  for (ForkGuard* guard : registry().guards) guard->mutex_.unlock();
  registry().mutex.unlock();
}

void ForkGuard::in_child() noexcept {
  constexpr std::int64_t kJitterNs = 10'000;
  if (std::abs(lead_ns() - registry().lead_before_ns) > kJitterNs) {
    for (ForkGuard* guard : registry().guards) guard->follow_clock_();
  }
  after();
}

}  // namespace hwtap::stream

#include "consumers/api/own_run.hpp"

#include <hwtap/hwtap.h>
#include "base/signals.hpp"
#include "consumers/stream/process.hpp"

namespace hwtap::api {

OwnRun::OwnRun(const stream::Locator& locator, const model::Patterns& patterns, std::uint32_t flags)
    : follower_(patterns), feed_({{locator}}, {.patterns = patterns}, follower_) {
  const bool on_thread = (flags & HWTAP_FOLLOW_ON_THREAD) != 0;
  feed_.keep_account({.root = pid_, .may_go_unpolled = !on_thread}, stream::allowed_cpus(getppid()));
  if ((flags & HWTAP_FOLLOW_SLOW_MARKS) != 0) feed_.expect_slow_marks(pid_);
  feed_.start({.command = {program_invocation_short_name}, .cgroups = stream::cgroups_of(0)});
  if (!on_thread) return;
  const NoSignals none;
  thread_ = std::thread([this] { keep_polling(); });
}

void OwnRun::keep_polling() noexcept {
  pthread_setname_np(pthread_self(), "hwtap-follower");
  try {
    const std::future<void> stop = stop_.get_future();
    while (stop.wait_for(feed_.poll()) == std::future_status::timeout) continue;
  } catch (const std::exception&) {
    failure_ = std::current_exception();
  }
}

void OwnRun::join() {
  if (!thread_.joinable()) return;
  stop_.set_value();
  thread_.join();
}

void OwnRun::poll() {
  if (summary_ == nullptr && !failure_ && !thread_.joinable()) feed_.poll();
}

const model::Summary& OwnRun::summary() {
  if (summary_ != nullptr) return *summary_;
  join();
  if (failure_) std::rethrow_exception(failure_);
  try {
    feed_.finish({.time_ns = monotonic_ns(), .cpu_ns = 0, .cpus = stream::allowed_cpus(0)});
    return *(summary_ = &follower_.finish());
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    throw;
  }
}

}  // namespace hwtap::api

// The thread for reads that cannot block. Its heartbeat also tells readers that the engine is alive.
#pragma once

#include "engine/schedule/inbox.hpp"

namespace hwtap::engine {

class PinnedLane {
 public:
  PinnedLane(Publisher& publisher, const Settings& settings, unsigned cpu);

  // Samples the task at its period, until it ends. Any thread may call it.
  void adopt(std::shared_ptr<Task> task);

  // Makes the thread look at once at what is due. Any thread may call it.
  void wake() noexcept;

 private:
  [[noreturn]] void run();
  void take_inbox();
  std::int64_t wait_until(std::int64_t deadline_ns, std::uint32_t wakes_seen) noexcept;
  void heartbeat(std::int64_t now_ns) noexcept;

  Publisher& publisher_;
  bool spin_;
  Duration heartbeat_period_;
  std::int64_t next_heartbeat_ns_ = 0;
  Tasks tasks_;
  Inbox inbox_;
  std::atomic<std::uint32_t> wakes_{0};  // the futex on which the thread sleeps
};

}  // namespace hwtap::engine

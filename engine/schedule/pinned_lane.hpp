// The thread for reads that cannot block. It also tells readers that the engine is alive.
#pragma once

#include "engine/schedule/inbox.hpp"

namespace hwtap::engine {

class PinnedLane {
 public:
  PinnedLane(Publisher& publisher, const Settings& settings, unsigned cpu);

  void adopt(std::shared_ptr<Task> task);

 private:
  [[noreturn]] void run();
  void take_inbox();
  std::int64_t wait_until(std::int64_t deadline_ns) noexcept;
  void beat(std::int64_t now_ns) noexcept;

  Publisher& publisher_;
  bool spin_;
  Duration beat_period_;
  std::int64_t next_beat_ns_ = 0;
  Tasks tasks_;
  Inbox inbox_;
  std::atomic<std::uint32_t> bell_{0};  // a futex, which changes with each adoption
};

}  // namespace hwtap::engine

// Gives a reader that may have it a timeline of its own, which lasts as long as its connection.
#pragma once

#include <memory>

#include "base/descriptor.hpp"
#include "engine/config/settings.hpp"
#include "engine/schedule/allowance.hpp"
#include "shm/requests.hpp"

namespace hwtap::engine {

class TimelineServer {
 public:
  explicit TimelineServer(const Settings& settings) : readers_(settings.timeline) {}

  // Takes over the connection, and answers on it. Loading is slow, so each timeline has a thread.
  void serve(Descriptor connection, const shm::Request& request);

 private:
  TimelineReaders readers_;
  Allowance groups_loads_{1, 8};  // of those who are let in by their group, since each takes CPU time
  std::shared_ptr<int> holders_ = std::make_shared<int>();  // each timeline's thread has a copy
};

}  // namespace hwtap::engine

// One request for samples, which each task that is to take one holds until it has.
#pragma once

#include <sys/eventfd.h>

#include <atomic>

namespace hwtap::engine {

class SampleTicket {
 public:
  // The last task to finish writes to the eventfd `bell`, unless that is negative.
  SampleTicket(std::size_t tasks, int bell) : waiting_(tasks), bell_(bell) {}

  void finish_one() noexcept {
    // Release and acquire: whoever learns that all have finished, and tells a reader, has seen their samples.
    if (waiting_.fetch_sub(1, std::memory_order_release) == 1 && bell_ >= 0) eventfd_write(bell_, 1);
  }
  bool is_finished() const noexcept { return waiting_.load(std::memory_order_acquire) == 0; }

 private:
  std::atomic<std::size_t> waiting_;
  int bell_;
};

}  // namespace hwtap::engine

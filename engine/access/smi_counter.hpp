// One CPU's count of system-management interrupts: from the msr driver, or else from perf, which counts from
// zero.
#pragma once

#include <cstdint>
#include <optional>

#include "engine/access/root.hpp"
#include "shm/support/descriptor.hpp"

namespace hwtap::engine {

class SmiCounter {
 public:
  // Throws std::runtime_error, with the cause and the remedy.
  SmiCounter(const Root& root, unsigned cpu);

  std::optional<std::uint64_t> read() const noexcept;

 private:
  Descriptor file_;
  bool is_register_ = true;
};

}  // namespace hwtap::engine

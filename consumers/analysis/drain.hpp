#pragma once

#include <cstdint>

namespace hwtap::analysis {

// Holds what has been copied from one ring, until its turn in time comes.
class Drain {
 public:
  static constexpr std::int64_t kNothing = INT64_MAX;

  virtual ~Drain() = default;

  virtual std::int64_t next_ns() const = 0;

  // Hands on all that is no later than this.
  virtual void deliver(std::int64_t until_ns) = 0;
};

}  // namespace hwtap::analysis

// Whatever adds to a live stream: an engine's segment, a program's marks, or a ring of events.
#pragma once

#include <cstdint>
#include <vector>

namespace hwtap::stream {

// Holds what has been copied from one ring, until its turn in time comes.
class Drain {
 public:
  static constexpr std::int64_t kNothing = INT64_MAX;

  virtual ~Drain() = default;

  // The time of the earliest record that it holds, or kNothing.
  virtual std::int64_t next_ns() const = 0;

  // Gives the sink each record that is no later than this.
  virtual void deliver(std::int64_t until_ns) = 0;
};

class Producer {
 public:
  virtual ~Producer() = default;

  // Copies what is new from its rings into their drains, before the writers overwrite it.
  virtual void collect() = 0;

  virtual void add_drains(std::vector<Drain*>& drains) = 0;
};

}  // namespace hwtap::stream

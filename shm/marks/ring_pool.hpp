// The follower's end of pool_layout.hpp.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "base/descriptor.hpp"
#include "shm/mapping.hpp"
#include "shm/marks/pool_layout.hpp"

namespace hwtap::shm {

class RingPool {
 public:
  // Makes a pool, and posts its notice in `directory`. Nothing if a limit forbids one, or if its pages might
  // be refused to a writer, which would then get SIGBUS.
  static std::optional<RingPool> offer(const Descriptor& directory);

  struct Taken {
    std::uint64_t slot;
    Mapping mapping;
  };

  // The rings that have been shared since the last call, oldest first.
  std::vector<Taken> take_new();

  // Rings that were shared, and were damaged or could not be mapped.
  std::uint64_t unusable_rings() const { return unusable_rings_; }

  // `pid` is what the ring gives for its writer.
  bool has_writer(std::uint64_t slot, pid_t pid) const;

  // Call it after a ring's last use. It frees the ring's memory, unless the ring still has a writer.
  void retire(std::uint64_t slot);

 private:
  RingPool(Descriptor file, std::uint64_t last_slot);

  PoolHeader& header() const { return *reinterpret_cast<PoolHeader*>(header_.data()); }
  bool is_locked(std::uint64_t slot) const;

  Descriptor file_;
  Mapping header_;
  std::uint64_t last_slot_;  // not read from the header, which any writer can damage
  std::set<std::uint64_t> taken_;
  std::uint64_t unusable_rings_ = 0;
};

}  // namespace hwtap::shm

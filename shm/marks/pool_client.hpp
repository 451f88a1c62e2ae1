// A marking process's end of pool_layout.hpp. It keeps no descriptor open, and allocates nothing.
#pragma once

#include <sys/stat.h>

#include "base/descriptor.hpp"
#include "shm/marks/pool_layout.hpp"

namespace hwtap::shm {

// Not thread-safe. It has no destructor, since threads may mark while the process exits.
class PoolClient {
 public:
  // Finds the pool of the follower at `directory`, unless it has already looked there, and maps a first ring
  // without touching it. The follower learns nothing of this.
  void attach(const char* directory) noexcept;

  // A ring that the follower will find. Null if there is no pool that this process can open.
  MarkRing* share_ring() noexcept;

  // For a child of fork, in which the parent's rings are not mapped.
  void forget_rings() noexcept;

 private:
  // Neighbouring slots that are locked and mapped, and have yet to be used.
  struct Reserve {
    std::byte* memory = nullptr;
    std::uint64_t first_slot = 0;
    std::uint64_t count = 0;
    pid_t pid = 0;  // of the process that mapped them
    std::uint32_t pid_namespace = 0;
  };

  void detach() noexcept;
  bool read_notice() noexcept;
  bool is_the_pool(const struct stat& status) const noexcept;
  Descriptor open_pool() const noexcept;
  bool reserve(const Descriptor& file, std::uint64_t count) noexcept;

  PoolHeader* header_ = nullptr;
  Reserve reserved_;
  bool has_rung_ = false;
  std::uint64_t device_ = 0;
  std::uint64_t inode_ = 0;
  std::array<char, 48> path_{};
  std::array<char, 256> directory_{};  // a follower with a longer one is reached through its socket
};

}  // namespace hwtap::shm

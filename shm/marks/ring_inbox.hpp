// The follower's end of handover.hpp. If it is itself part of a command that is being followed, it passes on
// what it gets.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "base/descriptor.hpp"
#include "shm/mapping.hpp"
#include "shm/marks/handover.hpp"

namespace hwtap::shm {

// Another process's ring.
struct SharedRing {
  const MarkRing& ring() const { return *reinterpret_cast<const MarkRing*>(mapping.data()); }
  bool has_writer() const;

  Mapping mapping;
  std::string path;  // if it is a file
  Descriptor file;   // if it is not, and a descriptor could be spared
  pid_t sender = 0;
  std::optional<std::uint64_t> told_outside;  // how many marks the outer follower has had; unset if all
};

class RingInbox {
 public:
  explicit RingInbox(std::string directory);

  std::vector<SharedRing> take_new();

  // Becomes readable when a process is about to share its first ring, until take_new(). Negative if none.
  int doorbell() const noexcept { return socket_.get(); }

  // Releases a ring after its last use, and removes its file if it has one.
  void retire(const SharedRing& shared);

  struct Missing {
    std::uint64_t marks = 0;
    std::uint64_t threads = 0;  // whose marks were not even counted
  };

  // Counts the marks that never reached this follower. Call it once, at the end.
  Missing finish();

 private:
  void take_files(std::vector<SharedRing>& rings);
  bool take_message(const Descriptor& line, std::vector<SharedRing>& rings);

  std::string directory_;
  std::string outer_;  // empty if there is no outer follower
  Descriptor unseen_;
  Descriptor socket_;
  std::vector<Descriptor> lines_;  // connections whose message has yet to arrive
  std::set<std::string> open_paths_;
  std::uint64_t unusable_files_ = 0;
  std::uint64_t unusable_messages_ = 0;
  std::uint64_t unseen_outside_ = 0;
};

}  // namespace hwtap::shm

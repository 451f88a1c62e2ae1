// Finds the segment that a reader is to use, and its successor after a restart.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shm/segment_reader.hpp"

namespace hwtap::stream {

// Which segment a reader wants. The environment and the working directory are read once, here.
class Locator {
 public:
  // With no name: $HWTAP_SEGMENT, or else the default places.
  explicit Locator(const char* name);

  bool named() const noexcept { return named_; }

  // The first segment with a live engine, or else the first that opens. Throws shm::AttachError.
  std::unique_ptr<shm::SegmentReader> attach() const;

  // A live engine's segment that is to replace `held`, which may be null; or else null. Every reader follows
  // a restart through this. It maps nothing until a segment's header has changed, since each munmap
  // interrupts the program's other threads. With `insists` it always attaches, and may throw like attach().
  std::unique_ptr<shm::SegmentReader> successor_of(const shm::SegmentReader* held, bool insists = false);

 private:
  // A segment's instance and heartbeat, or zeros.
  using Pulse = std::pair<std::uint64_t, std::uint64_t>;

  static Pulse pulse_of(const std::string& path);
  bool may_have_successor(const shm::SegmentReader* held);

  std::vector<std::string> paths_;
  std::optional<uid_t> owner_;
  bool named_ = false;
  std::vector<Pulse> pulses_;  // by path, at the last look
};

}  // namespace hwtap::stream

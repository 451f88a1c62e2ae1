// The engine's segment: finds room for rings, and moves to a new segment when vanished devices have filled
// it, or its name is gone.
#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "engine/config/settings.hpp"
#include "engine/publish/warnings.hpp"
#include "shm/segment_writer.hpp"

namespace hwtap::engine {

struct Placement {
  std::shared_ptr<shm::SegmentWriter> segment;  // keeps the ring mapped
  shm::RingWriter ring;
};

struct RingRequest {
  shm::Group group;
  Duration history{};
  bool history_is_own = false;       // its own section asked, so the usual bound on a ring does not apply
  std::atomic<bool> dormant{false};  // its device has gone, so a new segment leaves it out

  // The publisher's own.
  std::optional<Placement> placement;
  std::uint64_t bytes = 0;
};

// Any thread may call it.
class Publisher {
 public:
  Publisher(shm::SegmentOptions options, const std::vector<std::string>& sources, Warnings& warnings);

  // The request's ring in the present segment. Nothing, and a warning, if there is no room.
  std::optional<Placement> place(const std::shared_ptr<RingRequest>& request) noexcept;

  // Rises with each new segment, after which every request must be placed again.
  std::uint32_t generation() const noexcept { return generation_.load(std::memory_order_relaxed); }

  // From this process's CLOCK_MONOTONIC.
  std::int64_t segment_time(std::int64_t time_ns) const noexcept { return time_ns - clock_offset_ns_; }

  void set_state(const std::string& source, shm::SourceState state, const std::string& reason);
  void keep_alive_until(std::int64_t time_ns) noexcept;
  bool beating() noexcept;
  void reveal();

  // Moves to a new segment if this one has lost its name, or is mostly of vanished devices. Throws if it
  // cannot.
  void tend();
  void retire() noexcept;

 private:
  struct State {
    shm::Source source;
    shm::SourceRecord* record = nullptr;
  };

  void start_segment();
  std::uint64_t dormant_bytes() const;

  shm::SegmentOptions options_;
  Warnings& warnings_;
  std::int64_t clock_offset_ns_;
  std::atomic<std::uint32_t> generation_{0};

  std::mutex mutex_;
  std::vector<State> states_;
  std::vector<std::shared_ptr<RingRequest>> requests_;
  bool revealed_ = false;
  const RingRequest* left_out_ = nullptr;  // the last warning's; until it finds room, there is no other

  // Changing these takes both mutexes. The heartbeat takes only this one, so a large ring never delays it.
  std::mutex beat_mutex_;
  std::shared_ptr<shm::SegmentWriter> segment_;
  std::int64_t alive_until_ns_ = 0;
  bool retired_ = false;
};

}  // namespace hwtap::engine

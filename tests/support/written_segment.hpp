// A segment whose every sample the test chooses.
#pragma once

#include "shm/clock.hpp"
#include "shm/segment_writer.hpp"

namespace hwtap::test {

class WrittenSegment {
 public:
  // It has the group "g", of the counter t.a and the signed gauge t.b{x=1}, whose scale is a half.
  explicit WrittenSegment(const std::string& path, std::uint32_t slots = 8)
      : writer({.path = path, .capacity_bytes = 1 << 20}),
        ring_(
            writer.add_group({"g",
                              std::chrono::milliseconds(1),
                              {{.name = "t.a", .kind = shm::Kind::counter, .unit = "bytes", .help = "A"},
                               {.name = "t.b", .labels = {{"x", "1"}}, .scale = 0.5, .flags = shm::kSigned}}},
                             slots)) {
    writer.keep_alive_until(shm::kNeverExpires);
    writer.reveal();
  }

  // Sample n holds n and -n, and was read from 100n to 100n + 10.
  void publish(std::int64_t n, shm::Cause second = shm::Cause::ok,
               std::int64_t expiry_ns = shm::kNeverExpires) const {
    const std::array values{static_cast<std::uint64_t>(n), static_cast<std::uint64_t>(-n)};
    const std::array<shm::Cause, 8> causes{shm::Cause::ok, second};
    ring_.publish({100 * n, 100 * n + 10, expiry_ns}, values, causes);
  }

  void publish_all(std::int64_t first, std::int64_t last) const {
    for (std::int64_t n = first; n <= last; ++n) publish(n);
  }

  shm::SegmentWriter writer;

 private:
  shm::RingWriter ring_;
};

}  // namespace hwtap::test

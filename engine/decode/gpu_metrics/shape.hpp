// Works out where each value lies in an amdgpu table. This is the one decoder for every revision.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "engine/decode/bytes.hpp"
#include "engine/decode/gpu_metrics/layouts.hpp"
#include "shm/layout.hpp"

namespace hwtap::engine::gpu_metrics {

// Where one number lies in a table, and how wide it is.
struct Spot {
  std::uint16_t offset = 0;
  std::uint8_t bytes = 0;

  std::uint64_t all_ones() const noexcept { return UINT64_MAX >> (64 - 8 * bytes); }

  std::uint64_t in(std::string_view table) const noexcept {
    if (bytes == 8) return load<std::uint64_t>(table, offset);
    if (bytes == 2) return load<std::uint16_t>(table, offset);
    return bytes == 4 ? load<std::uint32_t>(table, offset) : load<std::uint8_t>(table, offset);
  }
};

// One value: a member of the table, or one entry of a member that is an array.
struct Element {
  std::string_view name;
  Spot spot;
  bool is_signed = false;
  std::optional<unsigned> index;  // set if the member is an array
  std::optional<unsigned> xcp;    // set if it lies in a partition's slot
};

class Shape {
 public:
  Shape() = default;
  Shape(File file, std::string_view table);

  // Unless this is ok, there are no elements.
  shm::Cause cause() const noexcept { return cause_; }
  Revision revision() const noexcept { return revision_; }
  const std::vector<Element>& elements() const noexcept { return elements_; }

  // Whether a later table has the same elements in the same spots.
  bool fits(std::string_view table) const noexcept;

 private:
  // A number that the shape depends on, such as the revision or a count.
  struct Landmark {
    Spot spot;
    std::uint64_t value;
  };

  shm::Cause lay_out(File file, std::string_view table);
  shm::Cause follow_layout(const Layout& layout, std::string_view table);
  shm::Cause follow_records(std::string_view table);
  void add(const Member& member, std::size_t offset, bool is_signed, std::optional<unsigned> xcp);
  std::uint64_t mark(Spot spot, std::string_view table);

  shm::Cause cause_ = shm::Cause::empty;
  Revision revision_;
  std::size_t bytes_ = 0;
  std::vector<Element> elements_;
  std::vector<Landmark> landmarks_;
};

}  // namespace hwtap::engine::gpu_metrics

// The layouts of amdgpu's gpu_metrics and xcp_metrics tables, as data.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace hwtap::engine::gpu_metrics {

// The two files number their revisions apart, and the numbers collide.
enum class File { device, partition };

struct Revision {
  std::uint8_t major = 0;
  std::uint8_t minor = 0;

  auto operator<=>(const Revision&) const = default;
};

struct Member {
  std::string_view name;  // empty for padding
  std::uint8_t bytes = 2;
  std::uint16_t count = 1;
};
using Members = std::vector<Member>;

// A C struct: after a header of four bytes, each member lies at the next multiple of its width.
struct Layout {
  File file;
  Revision revision;
  std::uint16_t bytes;
  Members members;
  Members slot;  // the members of a partition's slot; kSlots slots follow `members`
  Members after_slots;
};

inline constexpr unsigned kSlots = 8;

// Returns null for a revision that has no fixed layout.
const Layout* layout_of(File file, Revision revision);

// The name of a record in a table that describes itself. Empty if the id is unknown.
std::string_view attribute_name(unsigned id);

}  // namespace hwtap::engine::gpu_metrics

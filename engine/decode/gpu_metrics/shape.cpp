#include "engine/decode/gpu_metrics/shape.hpp"

#include <algorithm>

namespace hwtap::engine::gpu_metrics {
namespace {

using shm::Cause;

constexpr std::size_t kHeaderBytes = 4;

Revision first_with_records(File file) { return file == File::device ? Revision{1, 9} : Revision{1, 1}; }

// Whether a member is an array even in a partition that has only one engine.
bool is_per_engine(std::string_view name) {
  return name.ends_with("_busy") || name.starts_with("gfx_busy_") || name.starts_with("gfx_below_") ||
         name == "gfx_low_utilization_acc";
}

}  // namespace

Shape::Shape(File file, std::string_view table) {
  cause_ = lay_out(file, table);
  if (cause_ != Cause::ok) elements_.clear();
}

bool Shape::fits(std::string_view table) const noexcept {
  return cause_ == Cause::ok && table.size() >= bytes_ &&
         std::ranges::all_of(landmarks_,
                             [&](const Landmark& one) { return one.spot.in(table) == one.value; });
}

std::uint64_t Shape::mark(Spot spot, std::string_view table) {
  return landmarks_.emplace_back(Landmark{spot, spot.in(table)}).value;
}

Cause Shape::lay_out(File file, std::string_view table) {
  if (table.size() < kHeaderBytes) return Cause::truncated;
  mark({0, kHeaderBytes}, table);
  bytes_ = load<std::uint16_t>(table, 0);
  revision_ = {load<std::uint8_t>(table, 2), load<std::uint8_t>(table, 3)};
  if (const Layout* layout = layout_of(file, revision_)) {
    if (std::min(bytes_, table.size()) < layout->bytes) return Cause::truncated;
    return bytes_ == layout->bytes ? follow_layout(*layout, table) : Cause::impossible;
  }
  if (revision_.major != 1) return Cause::unknown_revision;
  const Cause cause = table.size() < bytes_ ? Cause::truncated : follow_records(table.substr(0, bytes_));
  // AMD's own library takes every later minor for records too.
  return cause == Cause::ok || revision_ == first_with_records(file) ? cause : Cause::unknown_revision;
}

void Shape::add(const Member& member, std::size_t offset, bool is_signed, std::optional<unsigned> xcp) {
  if (member.name.empty()) return;
  for (unsigned i = 0; i < member.count; ++i) {
    elements_.push_back(
        {.name = member.name,
         .spot = {static_cast<std::uint16_t>(offset + i * member.bytes), member.bytes},
         .is_signed = is_signed,
         .index = member.count > 1 || is_per_engine(member.name) ? std::optional(i) : std::nullopt,
         .xcp = xcp});
  }
}

Cause Shape::follow_layout(const Layout& layout, std::string_view table) {
  std::size_t offset = kHeaderBytes;
  const auto place = [&](const Members& members, bool in_use, std::optional<unsigned> xcp) {
    for (const Member& member : members) {
      offset = shm::round_up(offset, member.bytes);
      if (in_use) add(member, offset, false, xcp);
      offset += std::size_t{member.bytes} * member.count;
    }
  };
  place(layout.members, true, std::nullopt);
  if (layout.slot.empty()) return Cause::ok;
  const Spot count = std::ranges::find(elements_, "num_partition", &Element::name)->spot;
  const std::uint64_t partitions = mark(count, table);
  if (partitions > kSlots && partitions != count.all_ones()) return Cause::impossible;
  offset = shm::round_up(offset, 8);
  for (unsigned xcp = 0; xcp < kSlots; ++xcp) place(layout.slot, xcp < partitions, xcp);
  place(layout.after_slots, true, std::nullopt);
  return Cause::ok;
}

// Lays out a table that describes itself: a count, then records with no padding, each a descriptor and its
// values.
Cause Shape::follow_records(std::string_view table) {
  constexpr std::size_t kFirstRecord = 8;
  constexpr std::size_t kDescriptorBytes = 8;
  constexpr unsigned kTypes = 8;
  if (table.size() < kFirstRecord) return Cause::truncated;
  const std::uint64_t records = mark({kHeaderBytes, 4}, table);
  std::size_t offset = kFirstRecord;
  for (std::uint64_t record = 0; record < records; ++record) {
    if (table.size() - offset < kDescriptorBytes) return Cause::impossible;
    const std::uint64_t descriptor = mark({static_cast<std::uint16_t>(offset), kDescriptorBytes}, table);
    offset += kDescriptorBytes;
    const auto count = static_cast<std::uint16_t>(descriptor & 0x3ff);
    const unsigned type = descriptor >> 20 & 0xf;
    const auto bytes = static_cast<std::uint8_t>(1U << (type / 2));
    if (count == 0 || type >= kTypes || table.size() - offset < std::size_t{count} * bytes) {
      return Cause::impossible;
    }
    add({attribute_name(descriptor >> 10 & 0x3ff), bytes, count}, offset, type % 2 == 1, std::nullopt);
    offset += std::size_t{count} * bytes;
  }
  return records == 0 ? Cause::impossible : Cause::ok;
}

}  // namespace hwtap::engine::gpu_metrics

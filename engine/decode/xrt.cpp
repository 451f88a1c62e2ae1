#include "engine/decode/xrt.hpp"

#include <algorithm>
#include <array>

#include "engine/decode/bytes.hpp"

namespace hwtap::engine::xrt {
namespace {

using shm::Cause;

constexpr auto npos = std::string_view::npos;
constexpr std::size_t kFirstEntry = 8;
constexpr std::size_t kBankBytes = 40;

constexpr std::array kTypes{
    "MEM_DDR3", "MEM_DDR4",     "MEM_DRAM", "MEM_STREAMING", "MEM_PREALLOCATED_GLOB",
    "MEM_ARE",  "MEM_HBM",      "MEM_BRAM", "MEM_URAM",      "MEM_STREAMING_CONNECTION",
    "MEM_HOST", "MEM_PS_KERNEL"};
constexpr unsigned kStream = 3;
constexpr unsigned kStreamConnection = 9;

// Splits a section of an xclbin, which is a count and then entries of one size.
Cause split(std::string_view section, std::size_t entry_bytes, std::vector<std::string_view>& entries) {
  if (section.empty()) return Cause::ok;
  if (section.size() < sizeof(std::int32_t)) return Cause::truncated;
  const auto count = load<std::int32_t>(section, 0);
  if (count < 0) return Cause::impossible;
  if (count > 0 && section.size() < kFirstEntry + count * entry_bytes) {
    return section.size() % entry_bytes == kFirstEntry ? Cause::impossible : Cause::truncated;
  }
  for (std::int32_t i = 0; i < count; ++i)
    entries.push_back(section.substr(kFirstEntry + i * entry_bytes, entry_bytes));
  return Cause::ok;
}

std::string text_in(std::string_view field) { return std::string(field.substr(0, field.find('\0'))); }

std::string_view take_last_field(std::string_view& line) noexcept {
  const std::size_t comma = line.rfind(',');
  const std::string_view field = line.substr(comma + 1);
  line = line.substr(0, comma == npos ? 0 : comma);
  return field;
}

// "CU0 : 68", or "CU[@0x1800000] : 68", with " status : 4" and " name : decoder" in later releases.
std::optional<UnitLine> decode_old_unit(std::string_view line) noexcept {
  const std::string_view which = take_word(line).substr(2);
  const bool addressed = which.starts_with("[@") && which.ends_with(']');
  const Reading number = parse_number(addressed ? which.substr(2, which.size() - 3) : which);
  if (!number.ok() || take_word(line) != ":") return std::nullopt;
  UnitLine unit{.usage = parse_number(take_word(line), {.is_signed = true}), .is_32_bits = true};
  if (static_cast<std::int64_t>(unit.usage.raw) < 0) unit.usage.raw &= UINT32_MAX;
  if (addressed)
    unit.address = number.raw;
  else
    unit.index = number.raw;
  constexpr std::string_view kName = "name :";
  if (const std::size_t name = line.find(kName); name != npos)
    unit.name = trim(line.substr(name + kName.size()));
  return unit;
}

// "[SLOT,]INDEX,NAME,ADDRESS,STATUS,USAGE". A line that ends a page loses its newline and comes again, so the
// last fields are counted from the end.
std::optional<UnitLine> decode_new_unit(std::string_view line) noexcept {
  const auto commas = std::ranges::count(line, ',');
  if (commas != 4 && commas != 5 && commas != 10) return std::nullopt;
  UnitLine unit{.slot = commas == 4 ? 0 : parse_number(line.substr(0, line.find(','))).raw};
  unit.usage = parse_number(take_last_field(line));
  take_last_field(line);
  const Reading address = parse_number(take_last_field(line));
  if (!address.ok()) return std::nullopt;
  unit.address = address.raw;
  unit.name = trim(take_last_field(line));
  return unit;
}

}  // namespace

Cause decode_banks(std::string_view topology, std::vector<Bank>& banks) {
  std::vector<std::string_view> entries;
  const Cause cause = split(topology, kBankBytes, entries);
  banks.clear();
  unsigned streams = 0;
  for (unsigned index = 0; index < entries.size(); ++index) {
    const std::string_view entry = entries[index];
    const unsigned type = load<std::uint8_t>(entry, 0);
    if (type == kStream) ++streams;
    if (type == kStream || type == kStreamConnection || entry[1] == 0) continue;
    banks.push_back({index, streams, text_in(entry.substr(24)),
                     type < kTypes.size() ? kTypes.at(type) : std::to_string(type),
                     load<std::uint64_t>(entry, 8)});
  }
  return cause;
}

Cause decode_groups(std::string_view topology, std::string_view group_topology, std::vector<Bank>& groups) {
  std::vector<std::string_view> banks;
  split(topology, kBankBytes, banks);
  const Cause cause = decode_banks(group_topology, groups);
  std::erase_if(groups, [&](const Bank& entry) { return banks.empty() || entry.index < banks.size(); });
  return cause;
}

std::vector<Kernel> decode_kernels(std::string_view layout) {
  constexpr std::uint32_t kKernel = 1;
  std::vector<std::string_view> entries;
  split(layout, 80, entries);
  std::vector<Kernel> kernels;
  for (const std::string_view entry : entries) {
    const auto address = load<std::uint64_t>(entry, 8);
    // A kernel that runs freely has all ones.
    if (load<std::uint32_t>(entry, 0) == kKernel && address != UINT64_MAX) {
      kernels.push_back({address, text_in(entry.substr(16))});
    }
  }
  std::ranges::stable_sort(kernels, {}, &Kernel::address);
  return kernels;
}

// The file has a line for each slot, which may begin with the slot's number. A lone line with no number
// applies to every slot.
std::string_view uuid_in_slot(std::string_view text, std::uint64_t slot) noexcept {
  constexpr std::size_t kUuidLength = 36;
  text = trim(text);
  const bool lone = text.find('\n') == npos;
  for (std::uint64_t position = 0; !text.empty(); ++position) {
    std::string_view line = trim(take_line(text));
    const std::string_view first = take_word(line);
    const bool numbered = !line.empty();
    if (numbered ? parse_number(first) == Reading{slot} : lone || position == slot) {
      return (numbered ? trim(line) : first).substr(0, kUuidLength);
    }
  }
  return {};
}

std::optional<UnitLine> decode_unit(std::string_view line) noexcept {
  return line.starts_with("CU") ? decode_old_unit(line) : decode_new_unit(line);
}

}  // namespace hwtap::engine::xrt

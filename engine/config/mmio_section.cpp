#include "engine/config/mmio_section.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "engine/config/input.hpp"
#include "engine/decode/prm/meaning.hpp"

namespace hwtap::engine {
namespace {

using shm::Kind;
using Width = Load::Width;
using Headers = std::map<std::optional<std::string>, std::shared_ptr<const prm::Types>>;

constexpr std::size_t kMostSections = 256;
constexpr std::size_t kMostRegisters = 4096;

std::optional<Kind> read_kind(const Section& section) {
  const auto word = section.choice("kind", {"gauge", "counter"});
  if (!word) return std::nullopt;
  return *word == "counter" ? Kind::counter : Kind::gauge;
}

// A device may answer a misaligned load with nonsense, or the CPU with a fault.
void require_aligned(const Section& section, std::uint64_t offset, int bytes) {
  if (offset % bytes == 0) return;
  section.refuse(
      fmt::format("the offset {0:#x} ({0}) is not aligned to {1} bytes, as a load of {2} bits must be; "
                  "give {3:#x}, and pick the bits with shift",
                  offset, bytes, 8 * bytes, offset - offset % bytes));
}

Load read_load(const Section& section, int top_bit, std::uint64_t base, bool cleared) {
  const auto offset =
      static_cast<std::uint32_t>(section.required("offset", section.integer("offset", 0, INT32_MAX)));
  const bool big = section.choice("endian", {"little", "big"}) == "big";
  const int access = std::stoi(section.choice("access", {"8", "16", "32", "64"}).value_or("32"));
  require_aligned(section, base + offset, access / 8);
  if (top_bit > (access < 32 ? access : 64)) {
    section.refuse(fmt::format("shift and bits reach bit {}, past the {} that are loaded; lower one", top_bit,
                               access < 32 ? access : 64));
  }
  if (access != 32)
    return {access == 8 ? Width::byte : access == 16 ? Width::half : Width::qword, big, offset};
  if (top_bit <= 32) return {Width::dword, big, offset};
  return {cleared ? Width::split_once : Width::split, big, big ? offset : offset + 4,
          big ? offset + 4 : offset};
}

RegisterSettings read_register(const Section& section, const MmioSettings& block, std::optional<Kind> usual) {
  const bool cleared = section.flag("clear_on_read").value_or(false);
  const Kind kind = read_kind(section).value_or(cleared ? Kind::counter : usual.value_or(Kind::gauge));
  const bool is_signed = section.flag("signed").value_or(false);
  if (cleared && kind != Kind::counter)
    section.refuse("kind", "a register that a read clears is a counter; remove this");
  if (is_signed && kind == Kind::counter)
    section.refuse("signed", "a counter is never negative; remove this");
  Register where{.shift = static_cast<int>(section.integer("shift", 0, 63).value_or(0)),
                 .bits = static_cast<int>(section.integer("bits", 1, 64).value_or(32))};
  if (!section.has("bits") && (where.shift != 0 || section.has("access")))
    section.refuse("with shift or access, give bits too");
  where.load = read_load(section, where.shift + where.bits, block.offset, cleared);
  return {.where = where,
          .metric = {.name = block.name + '.' + section.required("name", section.parsed("name", parse_name)),
                     .kind = kind,
                     .unit = lower_case(trim(section.text("unit").value_or(""))).substr(0, 100),
                     .scale = section.number("scale").value_or(1),
                     .flags = is_signed ? shm::kSigned : shm::kNoFlags,
                     .help = fmt::format("{} bits of the register at {:#x}", where.bits,
                                         block.offset + section.integer("offset", 0, INT32_MAX).value_or(0))},
          .clear_on_read = cleared};
}

void add_struct(const Section& section, const std::string& name, Headers& headers, MmioSettings& block) {
  const std::optional<std::string> header = section.path("header");
  const Names fields = section.texts("fields").value_or(Names{});
  const std::optional<Kind> kind = read_kind(section);
  try {
    if (!headers.contains(header)) headers[header] = load_types(header, read_trusted);
    const prm::Layout layout = prm::layout_of(*headers[header], name, fields);
    if (layout.values.empty()) throw UsageError(quote(layout.name) + " is all padding; name another");
    const std::vector<prm::Meaning> meanings = prm::meanings_of(layout, block.name, kind);
    for (std::size_t i = 0; i < meanings.size(); ++i) {
      block.registers.push_back({.where = layout.values[i].where,
                                 .metric = meanings[i].metric,
                                 .saturates = meanings[i].saturates});
    }
    if (fields.empty()) block.bytes = layout.bytes;
  } catch (const UsageError& error) {
    section.refuse("struct", error.what());
  }
}

// A load clears a clear-on-read register, so two different loads of its bytes would take each other's counts.
void refuse_second_loads(const Section& section, const MmioSettings& block) {
  const auto start = [](const Load& load) {
    return load.width >= Width::split ? std::min(load.offset, load.low_offset) : load.offset;
  };
  for (const RegisterSettings& cleared : block.registers) {
    if (!cleared.clear_on_read) continue;
    for (const RegisterSettings& other : block.registers) {
      const Load& a = cleared.where.load;
      const Load& b = other.where.load;
      if (a == b || a.end() <= start(b) || b.end() <= start(a)) continue;
      section.refuse(other.metric.name + " loads the bytes of " + cleared.metric.name +
                     " a second time, and would clear them; give both the same width and byte order");
    }
  }
}

MmioSettings read_block(const Section& section, const Sampling& defaults, Headers& headers) {
  MmioSettings block{
      .name = section.required("name", section.parsed("name", parse_name)),
      .path = section.required("path", section.path("path")),
      .offset = static_cast<std::uint64_t>(section.integer("offset", 0, INT64_MAX / 2).value_or(0)),
      .map = static_cast<unsigned>(section.integer("map", 0, 255).value_or(0)),
      .sampling = read_sampling(section, defaults)};
  if (block.offset % 4 != 0) {
    section.refuse("offset", fmt::format("{0:#x} ({0}) is not aligned to 4 bytes; give {1:#x}", block.offset,
                                         block.offset / 4 * 4));
  }
  if (const auto name = section.text("struct")) add_struct(section, *name, headers, block);
  for (const char* key : {"header", "fields"}) {
    if (section.has(key) && !section.has("struct")) section.refuse(key, "this needs a struct; name one");
  }
  std::set<std::string> names;
  for (const RegisterSettings& field : block.registers) names.insert(field.metric.name);
  const Names keys{"name",  "offset", "bits",          "shift",  "endian", "kind",
                   "scale", "unit",   "clear_on_read", "signed", "access"};
  for (const Section& item : section.tables("registers", keys, kMostRegisters)) {
    const RegisterSettings& added =
        block.registers.emplace_back(read_register(item, block, read_kind(section)));
    if (!names.insert(added.metric.name).second)
      item.refuse("name", added.metric.name + " is there twice; rename one");
  }
  if (block.registers.empty())
    section.refuse("this [[mmio]] has nothing to read; add a struct, or registers");
  refuse_second_loads(section, block);
  for (const RegisterSettings& one : block.registers)
    block.bytes = std::max(block.bytes, one.where.load.end());
  return block;
}

}  // namespace

std::vector<MmioSettings> read_mmio(const Section& top, const Sampling& defaults, const Names& sources) {
  const Names keys = with_sampling_keys(
      {"name", "path", "offset", "map", "struct", "header", "fields", "kind", "registers"});
  std::set<std::string> taken(sources.begin(), sources.end());
  taken.insert("engine");
  Headers headers;
  std::vector<MmioSettings> blocks;
  for (const Section& section : top.tables("mmio", keys, kMostSections)) {
    const std::string& name = blocks.emplace_back(read_block(section, defaults, headers)).name;
    if (name.find('.') != std::string::npos) section.refuse("name", "this may not have a dot; use _");
    if (!taken.insert(name).second) {
      section.refuse("name",
                     quote(name) + " is the name of a source or of an earlier [[mmio]]; choose another");
    }
  }
  return blocks;
}

}  // namespace hwtap::engine

#include "engine/daemon/decode_command.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "base/text.hpp"
#include "engine/config/input.hpp"
#include "engine/decode/prm/meaning.hpp"

namespace hwtap::engine {
namespace {

// The output of xxd or hexdump would otherwise decode into numbers that look real.
bool is_hexadecimal_text(std::string_view dump, std::uint64_t struct_bytes) {
  const auto is_text = [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t'; };
  const bool lines = dump.find('\n') != std::string_view::npos;
  const bool digits = dump.find_first_not_of("0123456789abcdefABCDEFx:, \t") == std::string_view::npos;
  return dump.size() >= std::clamp<std::uint64_t>(2 * struct_bytes, 8, 32) &&
         std::ranges::all_of(dump, is_text) && (lines || digits) &&
         dump.find_first_not_of(dump[0]) != std::string_view::npos;
}

std::vector<std::uint32_t> read_dump(const std::string& path, const prm::Layout& layout) {
  const std::string dump =
      read_start(path == "-" ? "/dev/stdin" : path, std::max<std::uint64_t>(layout.bytes, 256), "dump");
  if (is_hexadecimal_text(dump, layout.bytes)) {
    throw std::runtime_error("the dump " + quote(path) +
                             " is hexadecimal text; turn it into bytes first, as with xxd -r");
  }
  if (dump.size() < layout.bytes) {
    throw std::runtime_error(fmt::format("the dump {} has {} bytes, and {} takes {}; capture all of it",
                                         quote(path), dump.size(), quote(layout.name), layout.bytes));
  }
  std::vector<std::uint32_t> dwords(layout.bytes / 4 + 1);
  std::memcpy(dwords.data(), dump.data(), layout.bytes);
  return dwords;
}

// A field's name has only a C identifier's characters, dots and brackets, so it needs no escapes.
std::string as_json(const prm::Layout& layout, const RegisterReader& reader) {
  std::vector<std::string> members;
  members.reserve(layout.values.size());
  for (const prm::Value& value : layout.values)
    members.push_back(fmt::format("\n  \"{}\": {}", value.name, reader.value(members.size())));
  return '{' + join(members, ",") + "\n}\n";
}

std::string as_table(const prm::Layout& layout, const RegisterReader& reader) {
  std::size_t name_width = 0;
  std::size_t value_width = 0;
  for (std::size_t i = 0; i < layout.values.size(); ++i) {
    name_width = std::max(name_width, layout.values[i].name.size());
    value_width = std::max(value_width, std::to_string(reader.value(i)).size());
  }
  const std::vector<prm::Meaning> meanings = prm::meanings_of(layout, "");
  std::string text;
  for (std::size_t i = 0; i < layout.values.size(); ++i) {
    text += fmt::format("{0:<{1}}  {2:>{3}}  {2:#x}", layout.values[i].name, name_width, reader.value(i),
                        value_width);
    if (const std::uint32_t divisor = meanings[i].metric.divisor;
        divisor != shm::kNoDivisor && reader.value(divisor) > 0) {
      text += fmt::format("  (miss ratio {:.4g})",
                          static_cast<double>(reader.value(i)) / static_cast<double>(reader.value(divisor)));
    }
    text += '\n';
  }
  return text;
}

}  // namespace

std::string decode_dump(const DecodeCommand& command) {
  const prm::Layout layout = prm::layout_of(*load_types(command.header), command.type, command.fields);
  const std::vector<std::uint32_t> dwords = read_dump(command.dump, layout);
  RegisterReader reader(layout.registers());
  reader.read(reinterpret_cast<const std::byte*>(dwords.data()));
  return command.json ? as_json(layout, reader) : as_table(layout, reader);
}

}  // namespace hwtap::engine

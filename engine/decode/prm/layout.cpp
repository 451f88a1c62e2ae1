#include "engine/decode/prm/layout.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/error.hpp"
#include "engine/decode/names.hpp"

namespace hwtap::engine::prm {
namespace {

std::uint32_t byte_of(std::uint64_t bit) { return static_cast<std::uint32_t>(bit / 32 * 4); }

Register wide(std::uint64_t high_bit, std::uint64_t low_bit) {
  return {.load = {Load::Width::split, true, byte_of(high_bit), byte_of(low_bit)}, .bits = 64};
}

Register narrow(std::uint64_t offset, std::uint64_t width, Dialect dialect) {
  const std::uint64_t shift = dialect == Dialect::pseudo_bit ? offset % 32 : 32 - width - offset % 32;
  return {
      .load = {.offset = byte_of(offset)}, .shift = static_cast<int>(shift), .bits = static_cast<int>(width)};
}

// The value that two neighbours make, if they are the halves of one.
std::optional<Value> joined(const Leaf& high, const Leaf& low) {
  if (high.width != 32 || low.width != 32 || high.offset % 32 != 0 || low.offset % 32 != 0)
    return std::nullopt;
  const bool brief = high.member->dialect == Dialect::pseudo_bit && high.name.ends_with("_h");
  if (!brief && !high.name.ends_with("_high")) return std::nullopt;
  const std::string stem = high.name.substr(0, high.name.rfind('_'));
  if (stem.empty() || low.name != stem + (brief ? "_l" : "_low")) return std::nullopt;
  return Value{stem, wide(high.offset, low.offset), high.hint};
}

void add_leaf(const Leaf& leaf, std::vector<Value>& values) {
  const bool whole_dwords = leaf.offset % 32 == 0 && leaf.width % 32 == 0;
  if (leaf.offset % 32 + leaf.width <= 32) {
    values.push_back({leaf.name, narrow(leaf.offset, leaf.width, leaf.member->dialect), leaf.hint});
  } else if (whole_dwords && leaf.width == 64) {
    values.push_back({leaf.name, wide(leaf.offset, leaf.offset + 32), leaf.hint});
  } else if (whole_dwords) {
    for (std::uint64_t i = 0; i < leaf.width / 32; ++i) {
      values.push_back(
          {leaf.name + '[' + std::to_string(i) + ']', {{.offset = byte_of(leaf.offset + 32 * i)}}});
    }
  } else {
    throw UsageError(
        leaf.member->place + quote(leaf.name) + " is " + std::to_string(leaf.width) + " bits wide at bit " +
        std::to_string(leaf.offset) + ", so it crosses the dword boundary at bit " +
        std::to_string(leaf.offset / 32 * 32 + 32) + "; correct the layout, or choose other fields");
  }
}

// A name matches its own elements and members too.
bool matches(const std::string& glob, const std::string& name) {
  // Brackets are an array's, and not a set of characters.
  std::string escaped;
  for (const char c : glob) escaped += c == '[' ? "\\[" : std::string(1, c);
  return name == glob || name.starts_with(glob + '[') || name.starts_with(glob + '.') ||
         fnmatch(escaped.c_str(), name.c_str(), 0) == 0;
}

}  // namespace

std::vector<Register> Layout::registers() const {
  std::vector<Register> all(values.size());
  std::ranges::transform(values, all.begin(), &Value::where);
  return all;
}

std::string find_type(const Types& types, std::string_view typed) {
  typed = trim(typed);
  if (typed.starts_with("struct ") || typed.starts_with("union "))
    typed = trim(typed.substr(typed.find(' ')));
  std::vector<std::string> names;
  for (const auto& [name, type] : types) {
    if (!name.empty() && name[0] != ' ') names.push_back(name);
  }
  if (names.empty() && types.contains("")) return "";
  if (names.empty())
    throw UsageError("the header has no struct at all; name one that has u8 or pseudo_bit_t fields");
  for (const std::string& word : {std::string(typed), lower_case(typed)}) {
    for (const std::string& name : {word, word + "_st", word + "_bits", "mlx5_ifc_" + word + "_bits"}) {
      if (!name.empty() && types.contains(name)) return name;
    }
  }
  throw UsageError("there is no struct " + quote(typed) +
                   (&types == &builtin_types() ? " built in, so name its header" : " in the header") +
                   "; the nearest are " + join(nearest(typed, names, 3), ", "));
}

Layout layout_of(const Types& types, std::string_view typed, const std::vector<std::string>& globs) {
  const std::string name = find_type(types, typed);
  const FlatType flat = flatten(types, name);
  Layout layout{.name = name.empty() ? std::string(typed) : name, .bytes = (flat.bits + 31) / 32 * 4};
  std::vector<std::string> unused = globs;
  std::vector<std::string> names;
  const auto wanted = [&](const std::string& field) {
    names.push_back(field);
    std::erase_if(unused, [&](const std::string& glob) { return matches(glob, field); });
    return globs.empty() ||
           std::ranges::any_of(globs, [&](const std::string& glob) { return matches(glob, field); });
  };
  for (std::size_t i = 0; i < flat.leaves.size(); ++i) {
    const Leaf& leaf = flat.leaves[i];
    const Leaf& next = flat.leaves[std::min(i + 1, flat.leaves.size() - 1)];
    std::optional<Value> pair = joined(leaf, next);
    if (!pair) pair = joined(next, leaf);
    if (pair) ++i;
    if (!wanted(pair ? pair->name : leaf.name)) continue;
    if (pair) {
      layout.values.push_back(*pair);
    } else {
      add_leaf(leaf, layout.values);
    }
  }
  if (!unused.empty()) {
    throw UsageError(
        "no field of " + quote(layout.name) + " matches " + quote(unused[0]) +
        (names.empty() ? "; it is all padding" : "; the nearest is " + nearest(unused[0], names)[0]));
  }
  UniqueNames unique;
  for (Value& value : layout.values) {
    value.name = unique.next(value.name);
    // Members pasted with no title are of the type that the user names.
    if (name.empty()) value.hint = std::max(value.hint, hint_of(layout.name));
  }
  return layout;
}

}  // namespace hwtap::engine::prm

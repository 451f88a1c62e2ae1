// Works out the bit offset of each field of a type, through its nested types and arrays.
#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "engine/decode/prm/layout.hpp"

namespace hwtap::engine::prm {
namespace {

constexpr std::uint64_t kMostDwords = 65536;
constexpr std::size_t kLongestPath = 1000;

// Whether a member is named as padding. The offset in such a name is ignored, since some are wrong, and one
// header misspells "reserved".
bool is_padding(std::string_view name) {
  if (!name.starts_with("reserved") && !name.starts_with("resereved")) return false;
  name.remove_prefix(name.find('d') + 1);
  if (name.starts_with("_at_")) return true;
  return name.find_first_not_of("_0123456789abcdefABCDEF") == std::string_view::npos;
}

struct Size {
  std::uint64_t bits = 0;
  std::uint64_t dwords = 0;  // in fields, counting a narrow one as one
  int depth = 0;
};

std::uint64_t capped_product(std::uint64_t a, std::uint64_t b) {
  return b != 0 && a > kMostBits / b ? kMostBits + 1 : a * b;
}

class Flattener {
 public:
  explicit Flattener(const Types& types) : types_(types) {}

  FlatType run(const std::string& name) && {
    const Size size = size_of(name, "", 0);
    if (size.dwords > kMostDwords) {
      throw UsageError(types_.at(name).place + quote(name) +
                       " is over the limit of 65536 fields; name a part of it");
    }
    walk(name, "", 0, TypeHint::none);
    return {size.bits, std::move(leaves_)};
  }

 private:
  Size size_of(const std::string& name, const std::string& user, int depth) {
    const auto known = sizes_.find(name);
    if (depth + (known == sizes_.end() ? 1 : known->second.depth) > kDeepest) {
      throw UsageError(user + "this contains itself, or is nested past the limit of 32 levels");
    }
    if (known != sizes_.end()) return known->second;
    const auto found = types_.find(name);
    if (found == types_.end()) {
      throw UsageError(
          user + "the type " + quote(name) +
          " is not in this header; a member must be u8, pseudo_bit_t, or a struct or union of those");
    }
    const Type& type = found->second;
    if (!type.error.empty()) throw UsageError(type.error);
    Size total{.depth = 1};
    std::set<std::string_view> names;
    for (const Member& member : type.members) {
      if (!member.name.empty() && !is_padding(member.name) && !names.insert(member.name).second) {
        throw UsageError(member.place + quote(member.name) + " is declared twice; keep one");
      }
      const Size size = size_of(member, depth);
      total.bits = type.is_union ? std::max(total.bits, size.bits) : total.bits + size.bits;
      total.dwords = std::min(total.dwords + size.dwords, kMostBits);
      total.depth = std::max(total.depth, size.depth + 1);
      if (total.bits > kMostBits)
        throw UsageError(member.place + quote(member.name) + " ends past the limit of 2 GiB");
    }
    return sizes_[name] = total;
  }

  Size size_of(const Member& member, int depth) {
    if (member.type.empty() && dialect_.value_or(member.dialect) != member.dialect) {
      throw UsageError(member.place +
                       "this mixes u8 with pseudo_bit_t, which order their bits differently; use one");
    }
    if (member.type.empty()) dialect_ = member.dialect;
    Size size = member.type.empty() ? Size{member.width, (member.width + 31) / 32}
                                    : size_of(member.type, member.place, depth + 1);
    for (const std::uint64_t count : member.counts) {
      size.bits = capped_product(size.bits, count);
      size.dwords = capped_product(size.dwords, count);
    }
    if (is_padding(member.name)) size.dwords = 0;
    return size;
  }

  void walk(const std::string& name, const std::string& path, std::uint64_t offset, TypeHint hint) {
    const Type& type = types_.at(name);
    hint = std::max(hint, hint_of(name));
    for (const Member& member : type.members) {
      const Size size = size_of(member, 0);
      const std::string inner = path + (path.empty() || member.name.empty() ? "" : ".") + member.name;
      if (size.dwords > 0) walk(member, inner, offset, size.bits, 0, hint);
      if (!type.is_union) offset += size.bits;
    }
  }

  void walk(const Member& member, const std::string& path, std::uint64_t offset, std::uint64_t bits,
            std::size_t dimension, TypeHint hint) {
    if (path.size() > kLongestPath)
      throw UsageError(member.place + "a field's full name is over 1000 characters");
    if (dimension < member.counts.size()) {
      const std::uint64_t each = bits / member.counts[dimension];
      for (std::uint64_t i = 0; i < member.counts[dimension]; ++i) {
        walk(member, path + '[' + std::to_string(i) + ']', offset + i * each, each, dimension + 1, hint);
      }
    } else if (member.type.empty()) {
      leaves_.push_back({path, offset, bits, &member, hint});
    } else {
      walk(member.type, path, offset, hint);
    }
  }

  const Types& types_;
  std::map<std::string, Size> sizes_;
  std::optional<Dialect> dialect_;
  std::vector<Leaf> leaves_;
};

}  // namespace

TypeHint hint_of(std::string_view type) {
  // InfiniBand's own counters stop at all ones.
  if (type == "mlx5_ifc_ib_port_cntrs_grp_data_layout_bits") return TypeHint::saturating_counters;
  const bool counters = type.ends_with("_counters_st") || type.ends_with("_cntrs_bits") ||
                        type.ends_with("_grp_data_layout_bits");
  return counters ? TypeHint::counters : TypeHint::none;
}

FlatType flatten(const Types& types, const std::string& name) { return Flattener(types).run(name); }

}  // namespace hwtap::engine::prm

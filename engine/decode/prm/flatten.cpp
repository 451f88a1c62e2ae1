// Where each declared field lies.
#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/text.hpp"
#include "engine/decode/prm/layout.hpp"

namespace hwtap::engine::prm {
namespace {

constexpr std::uint64_t kMostDwords = 65536;
constexpr std::size_t kLongestPath = 1000;

// The number in such a name is never used: some are wrong. One header misspells the word.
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

class Outliner {
 public:
  explicit Outliner(const Types& types) : types_(types) {}

  Outline outline(const std::string& name) && {
    const Size size = size_of(name, "", 0);
    if (size.dwords > kMostDwords) {
      throw UsageError(types_.at(name).place + quote(name) +
                       " is over the limit of 65536 fields; name a part of it");
    }
    walk(name, "", 0, Among::anything);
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

  void walk(const std::string& name, const std::string& path, std::uint64_t offset, Among among) {
    const Type& type = types_.at(name);
    among = std::max(among, among_in(name));
    for (const Member& member : type.members) {
      const Size size = size_of(member, 0);
      const std::string inner = path + (path.empty() || member.name.empty() ? "" : ".") + member.name;
      if (size.dwords > 0) walk(member, inner, offset, size.bits, 0, among);
      if (!type.is_union) offset += size.bits;
    }
  }

  void walk(const Member& member, const std::string& path, std::uint64_t offset, std::uint64_t bits,
            std::size_t dimension, Among among) {
    if (path.size() > kLongestPath)
      throw UsageError(member.place + "a field's full name is over 1000 characters");
    if (dimension < member.counts.size()) {
      const std::uint64_t each = bits / member.counts[dimension];
      for (std::uint64_t i = 0; i < member.counts[dimension]; ++i) {
        walk(member, path + '[' + std::to_string(i) + ']', offset + i * each, each, dimension + 1, among);
      }
    } else if (member.type.empty()) {
      leaves_.push_back({path, offset, bits, &member, among});
    } else {
      walk(member.type, path, offset, among);
    }
  }

  const Types& types_;
  std::map<std::string, Size> sizes_;
  std::optional<Dialect> dialect_;
  std::vector<Leaf> leaves_;
};

}  // namespace

Among among_in(std::string_view type) {
  // InfiniBand's own counters stop at all ones.
  if (type == "mlx5_ifc_ib_port_cntrs_grp_data_layout_bits") return Among::saturating_counters;
  const bool counters = type.ends_with("_counters_st") || type.ends_with("_cntrs_bits") ||
                        type.ends_with("_grp_data_layout_bits");
  return counters ? Among::counters : Among::anything;
}

Outline outline_of(const Types& types, const std::string& name) { return Outliner(types).outline(name); }

}  // namespace hwtap::engine::prm

// Flattens one PRM type into the values that it holds. Failures throw UsageError.
#pragma once

#include "engine/decode/prm/types.hpp"
#include "engine/decode/registers.hpp"

namespace hwtap::engine::prm {

// What the names of the types that enclose a field say about it.
enum class TypeHint { none, counters, saturating_counters };

TypeHint hint_of(std::string_view type);

// A run of bits as it was declared.
struct Leaf {
  std::string name;  // as C would reach it: "a.b[2].c"
  std::uint64_t offset = 0;
  std::uint64_t width = 0;
  const Member* member = nullptr;
  TypeHint hint = TypeHint::none;
};

struct FlatType {
  std::uint64_t bits = 0;
  std::vector<Leaf> leaves;  // without padding
};

// A field, or two that are the halves of one number, as a register to read.
struct Value {
  std::string name;
  Register where;
  TypeHint hint = TypeHint::none;
};

struct Layout {
  std::string name;
  std::uint64_t bytes = 0;
  std::vector<Value> values;

  std::vector<Register> registers() const;
};

// Finds the full name of the type that a user typed, who may leave off "struct", "mlx5_ifc_", "_bits" or
// "_st".
std::string find_type(const Types& types, std::string_view typed);

FlatType flatten(const Types& types, const std::string& name);

// Lays out the type that the user typed. With any globs, it keeps only the values whose names match one.
Layout layout_of(const Types& types, std::string_view typed, const std::vector<std::string>& globs = {});

}  // namespace hwtap::engine::prm

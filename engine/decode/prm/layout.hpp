// One type, flattened into the values that it holds. Failures throw UsageError.
#pragma once

#include "engine/decode/prm/types.hpp"
#include "engine/decode/registers.hpp"

namespace hwtap::engine::prm {

// What the names of the types around a field say of it.
enum class Among { anything, counters, saturating_counters };

Among among_in(std::string_view type);

// A run of bits as it was declared.
struct Leaf {
  std::string name;  // as C would reach it: "a.b[2].c"
  std::uint64_t offset = 0;
  std::uint64_t width = 0;
  const Member* member = nullptr;
  Among among = Among::anything;
};

struct Outline {
  std::uint64_t bits = 0;
  std::vector<Leaf> leaves;  // without padding
};

struct Value {
  std::string name;
  Register where;
  Among among = Among::anything;
};

struct Layout {
  std::string name;
  std::uint64_t bytes = 0;
  std::vector<Value> values;

  std::vector<Register> registers() const;
};

// The type that a user means, who may leave off "struct", "mlx5_ifc_", "_bits" or "_st".
std::string find_type(const Types& types, std::string_view typed);

Outline outline_of(const Types& types, const std::string& name);

// With any globs, only the values whose names match one.
Layout layout_of(const Types& types, std::string_view typed, const std::vector<std::string>& globs = {});

}  // namespace hwtap::engine::prm

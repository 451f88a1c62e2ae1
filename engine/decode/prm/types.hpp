// Mellanox's PRM structures. Their headers use a C struct as a ruler: each array element stands for one bit.
#pragma once

#include "engine/decode/prm/tokens.hpp"

namespace hwtap::engine::prm {

// Both dialects keep their data in big-endian dwords. They differ in the end of a dword that its first field
// takes.
enum class Dialect {
  pseudo_bit,  // the first field takes the least significant bits
  mlx5_ifc,    // the first field takes the most significant bits
};

struct Member {
  std::string name;  // empty for an anonymous struct or union
  std::string type;  // empty for plain bits
  Dialect dialect = Dialect::mlx5_ifc;
  std::uint64_t width = 0;            // in bits, if the member is plain bits
  std::vector<std::uint64_t> counts;  // an array's bounds, outermost first
  std::string place;                  // "FILE, line N: ", to begin a message
};

struct Type {
  bool is_union = false;
  std::vector<Member> members;
  std::string place;
  std::string error;  // why it cannot be used; a header's other types still can
};

// A header's types, by name. A type that is declared in place has a name that starts with a space. Members
// pasted with no name at all are the type "".
using Types = std::map<std::string, Type>;

// Throws UsageError where the header as a whole cannot be followed.
Types parse_header(const std::string& path, std::string text, const Loader& load);

const Types& builtin_types();

}  // namespace hwtap::engine::prm

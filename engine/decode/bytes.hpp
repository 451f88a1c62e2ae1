// Reads numbers out of binary files.
#pragma once

#include <cstring>
#include <string_view>

namespace hwtap::engine {

// Loads a little-endian number at any alignment. The caller must have checked that it lies inside `bytes`.
template <class Number>
Number load(std::string_view bytes, std::size_t offset) noexcept {
  Number number;
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

}  // namespace hwtap::engine

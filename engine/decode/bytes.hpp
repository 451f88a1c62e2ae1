#pragma once

#include <cstring>
#include <string_view>

namespace hwtap::engine {

// A little-endian number at any alignment. The caller has checked that it lies inside.
template <class Number>
Number load(std::string_view bytes, std::size_t offset) noexcept {
  Number number;
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

}  // namespace hwtap::engine

#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>

namespace hwtap::test {

inline void put(std::string& bytes, std::size_t offset, std::size_t width, std::uint64_t value) {
  bytes.resize(std::max(bytes.size(), offset + width));
  std::memcpy(&bytes[offset], &value, width);
}

}  // namespace hwtap::test

// Prefetching for a sampler that wakes to cold caches: lines that are asked for together arrive together.
#pragma once

#include <algorithm>
#include <span>

namespace hwtap {

inline void prefetch(const void* start, std::size_t bytes) noexcept {
  // Beyond this, the CPU has seen the stride, and the first lines might be pushed out again.
  constexpr std::size_t kMostBytes = 16384;
  constexpr std::size_t kLine = 64;
  for (std::size_t at = 0; at < std::min(bytes, kMostBytes); at += kLine)
    __builtin_prefetch(static_cast<const char*>(start) + at);
}

template <class... Arrays>
void prefetch_all(const Arrays&... arrays) noexcept {
  (prefetch(arrays.data(), std::span(arrays).size_bytes()), ...);
}

}  // namespace hwtap

// Memory that the kernel writes and this process only reads.
#pragma once

#include <sys/mman.h>

#include <memory>

#include "base/descriptor.hpp"

namespace hwtap::stream {

struct Unmap {
  std::size_t bytes = 0;

  void operator()(const std::byte* memory) const noexcept { munmap(const_cast<std::byte*>(memory), bytes); }
};

using MappedRing = std::unique_ptr<const std::byte, Unmap>;

// Null if the kernel refuses.
inline MappedRing map_ring(const Descriptor& file, std::size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) return {};
  madvise(memory, bytes, MADV_DONTFORK);
  return {static_cast<const std::byte*>(memory), {bytes}};
}

}  // namespace hwtap::stream

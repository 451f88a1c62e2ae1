#include "shm/marks/ring_pages.hpp"

#include <sys/mman.h>
#include <sys/uio.h>

#include <new>

namespace hwtap::shm {
namespace {

// MADV_POPULATE_READ and MADV_POPULATE_WRITE, from Linux 5.14, which older headers lack.
constexpr int kPopulateRead = 22;
constexpr int kPopulateWrite = 23;

constexpr std::size_t kSmallestPage = 4096;

// Returns false if the kernel cannot. A call holds up other threads' calls to mmap, so each takes on little.
bool populate(const MarkRing& ring, int advice) noexcept {
  constexpr std::size_t kBytesAtOnce = 1 << 16;
  auto* const start = reinterpret_cast<char*>(const_cast<MarkRing*>(&ring));
  for (std::size_t done = 0; done < sizeof ring; done += kBytesAtOnce) {
    if (madvise(start + done, std::min(kBytesAtOnce, sizeof ring - done), advice) != 0) return false;
  }
  return true;
}

// Reading a page of another process maps it there, and a page of shared memory is mapped writable at once.
bool read_writers_pages(const MarkRing& ring) noexcept {
  const auto pid = static_cast<pid_t>(ring.pid);
  const std::uint64_t address = ring.address;
  const auto there = [&](std::size_t offset, std::size_t bytes) {
    return iovec{reinterpret_cast<void*>(address + offset), bytes};  // NOLINT(performance-no-int-to-ptr)
  };
  // In another PID namespace, the number is another process's.
  std::uint64_t its_address = 0;
  const iovec word_here{&its_address, sizeof its_address};
  const iovec word_there = there(offsetof(MarkRing, address), sizeof its_address);
  if (process_vm_readv(pid, &word_here, 1, &word_there, 1, 0) <= 0 || its_address != address) return false;

  constexpr std::size_t kPages = (sizeof ring + kSmallestPage - 1) / kSmallestPage;
  std::array<char, kPages> bytes{};
  const iovec bytes_here{bytes.data(), bytes.size()};
  std::array<iovec, kPages> pages{};
  for (std::size_t i = 0; i < kPages; ++i) pages[i] = there(i * kSmallestPage, 1);
  return process_vm_readv(pid, &bytes_here, 1, pages.data(), pages.size(), 0) == std::ssize(bytes);
}

}  // namespace

MarkRing& map_private_ring() {
  void* memory = mmap(nullptr, sizeof(MarkRing), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, sizeof(MarkRing), MADV_DONTFORK);
  // Neighbouring rings become one mapping, in which a first mark might otherwise clear a whole huge page.
  madvise(memory, sizeof(MarkRing), MADV_NOHUGEPAGE);
  return *static_cast<MarkRing*>(memory);
}

void provide_own_pages(const MarkRing& ring) noexcept {
  if (populate(ring, kPopulateWrite)) return;
  // An atomic write that changes nothing does the same on an older kernel, for the entries at least.
  auto& entries = const_cast<MarkRing&>(ring).entries;
  for (std::size_t i = 0; i < entries.size(); i += kSmallestPage / sizeof(MarkRing::Entry)) {
    std::uint64_t unwritten = 0;
    entries[i].tag.compare_exchange_strong(unwritten, 0, std::memory_order_relaxed);
  }
}

void provide_writers_pages(const MarkRing& ring) noexcept {
  if (!read_writers_pages(ring)) populate(ring, kPopulateRead);
}

}  // namespace hwtap::shm

#include "shm/marks/pool_client.hpp"

#include <sys/mman.h>

#include <charconv>
#include <cstring>
#include <utility>

#include "shm/marks/doorbell.hpp"
#include "shm/marks/short_path.hpp"
#include "shm/pid_namespace.hpp"

namespace hwtap::shm {
namespace {

// Opening the pool costs as much as all the rest of a first mark, so a process with threads takes several
// slots.
constexpr std::uint64_t kSlotsForLaterThreads = 4;

void* map_slots(const Descriptor& file, std::uint64_t slot, std::size_t bytes) noexcept {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(),
                      static_cast<off_t>(slot * kSlotBytes));
  return memory == MAP_FAILED ? nullptr : memory;
}

}  // namespace

void PoolClient::attach(const char* directory) noexcept {
  if (std::strcmp(directory, directory_.data()) == 0) return;
  detach();
  const std::size_t length = std::strlen(directory);
  if (length >= directory_.size()) return;
  std::memcpy(directory_.data(), directory, length);
  if (const Descriptor file = read_notice() ? open_pool() : Descriptor())
    header_ = static_cast<PoolHeader*>(map_slots(file, 0, sizeof(PoolHeader)));
  if (header_ != nullptr && header_->magic != PoolHeader::kMagic)
    munmap(std::exchange(header_, nullptr), sizeof(PoolHeader));
  // Opened anew, or children of fork, which inherit the header's mapping, would keep the ring's lock held.
  if (const Descriptor file = header_ != nullptr ? open_pool() : Descriptor()) reserve(file, 1);
}

void PoolClient::detach() noexcept {
  if (reserved_.count > 0 && reserved_.pid == getpid())
    munmap(reserved_.memory, reserved_.count * kSlotBytes);
  if (header_ != nullptr) munmap(header_, sizeof *header_);
  *this = {};
}

bool PoolClient::read_notice() noexcept {
  std::array<char, 96> text{};
  const ssize_t length = readlink(ShortPath(directory_.data(), kPoolName).c_str(), text.data(), text.size());
  const char* next = text.data();
  const char* const end = next + std::max<ssize_t>(length, 0);
  for (std::uint64_t* number : {&device_, &inode_}) {
    const auto [rest, error] = std::from_chars(next, end, *number);
    if (error != std::errc() || rest == end || *rest != ' ') return false;
    next = rest + 1;
  }
  if (std::cmp_greater_equal(end - next, path_.size())) return false;
  std::copy(next, end, path_.begin());
  return true;
}

bool PoolClient::is_the_pool(const struct stat& status) const noexcept {
  return S_ISREG(status.st_mode) && status.st_dev == device_ && status.st_ino == inode_ &&
         status.st_nlink == 0 && std::cmp_greater(status.st_size, kSlotBytes);
}

// In another PID namespace, or once the follower has ended, the path may lead to an unrelated file. Even
// opening that could have an effect, so it is checked before as well as after.
Descriptor PoolClient::open_pool() const noexcept {
  struct stat status {};
  if (stat(path_.data(), &status) != 0 || !is_the_pool(status)) return {};
  Descriptor file(open(path_.data(), O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
  return file && fstat(file.get(), &status) == 0 && is_the_pool(status) ? std::move(file) : Descriptor();
}

bool PoolClient::reserve(const Descriptor& file, std::uint64_t count) noexcept {
  const std::uint64_t before = header_->claimed_slots.fetch_add(count, std::memory_order_relaxed);
  if (before >= header_->last_slot || count > header_->last_slot - before) return false;
  // The mapping keeps the lock, which thus lasts exactly until this process ends or runs another program.
  struct flock lock = slot_lock(before + 1, count);
  if (fcntl(file.get(), F_OFD_SETLK, &lock) != 0) return false;
  void* memory = map_slots(file, before + 1, count * kSlotBytes);
  if (memory == nullptr) return false;
  madvise(memory, count * kSlotBytes, MADV_DONTFORK);
  reserved_ = {static_cast<std::byte*>(memory), before + 1, count, getpid(), own_pid_namespace()};
  return true;
}

void PoolClient::forget_rings() noexcept {
  reserved_ = {};
  has_rung_ = false;
}

MarkRing* PoolClient::share_ring() noexcept {
  if (header_ == nullptr) return nullptr;
  const pid_t pid = getpid();
  // A child of clone() runs no fork handlers.
  if (reserved_.count == 0 || reserved_.pid != pid) {
    const Descriptor file = open_pool();
    if (!file || !((has_rung_ && reserve(file, kSlotsForLaterThreads)) || reserve(file, 1))) return nullptr;
  }
  MarkRing& ring = *reinterpret_cast<MarkRing*>(reserved_.memory);
  const std::uint64_t slot = reserved_.first_slot;
  reserved_ = {reserved_.memory + kSlotBytes, slot + 1, reserved_.count - 1, pid, reserved_.pid_namespace};
  ring.pid = pid;
  ring.pid_namespace = reserved_.pid_namespace;
  ring.address = reinterpret_cast<std::uintptr_t>(&ring);
  const bool has_followers_clock = header_->wall_gap_ns.load(std::memory_order_relaxed) == wall_gap_ns();
  ring.clock_offset_ns = has_followers_clock ? header_->clock_offset_ns : namespace_offset_ns();
  ring.magic.store(MarkRing::kMagic, std::memory_order_relaxed);
  std::uint64_t newest = header_->newest_slot.load(std::memory_order_relaxed);
  do {
    ring.earlier_slot = newest;
    // Release: a follower that takes the stack must see all of the above.
  } while (!header_->newest_slot.compare_exchange_weak(newest, slot, std::memory_order_release,
                                                       std::memory_order_relaxed));
  if (!std::exchange(has_rung_, true)) ring_doorbell(directory_.data());
  return &ring;
}

}  // namespace hwtap::shm

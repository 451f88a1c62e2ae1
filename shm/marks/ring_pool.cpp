#include "shm/marks/ring_pool.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <string>

namespace hwtap::shm {
namespace {

// Each process that loads the library takes one. Only those that are written take memory.
constexpr std::uint64_t kMostSlots = 1 << 24;

// Under strict accounting, a page of a memfd that was not reserved may be refused when it is first touched.
bool has_strict_overcommit() {
  const Descriptor setting(open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC));
  char mode = 0;
  return read(setting.get(), &mode, 1) != 1 || mode == '2';
}

}  // namespace

std::optional<RingPool> RingPool::offer(const Descriptor& directory) {
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || has_strict_overcommit()) return std::nullopt;
  const std::uint64_t slots = std::min<std::uint64_t>(limit.rlim_cur / kSlotBytes, kMostSlots);
  Descriptor file(slots < 2 ? -1 : memfd_create("hwtap-marks", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  struct stat status {};
  // Whoever can cut a file short can end its readers with SIGBUS.
  if (!file || ftruncate(file.get(), static_cast<off_t>(slots * kSlotBytes)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0 ||
      fstat(file.get(), &status) != 0)
    return std::nullopt;
  const std::string notice = std::to_string(status.st_dev) + ' ' + std::to_string(status.st_ino) + " /proc/" +
                             std::to_string(getpid()) + "/fd/" + std::to_string(file.get());
  try {
    RingPool pool(std::move(file), slots - 1);
    if (symlinkat(notice.c_str(), directory.get(), kPoolName) != 0) return std::nullopt;
    return pool;
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

RingPool::RingPool(Descriptor file, std::uint64_t last_slot)
    : file_(std::move(file)),
      header_(file_.get(), sizeof(PoolHeader), Mapping::Access::write),
      last_slot_(last_slot) {
  header().magic = PoolHeader::kMagic;
  header().last_slot = last_slot;
  header().clock_offset_ns = namespace_offset_ns();
  header().wall_gap_ns.store(wall_gap_ns(), std::memory_order_relaxed);
}

std::vector<RingPool::Taken> RingPool::take_new() {
  header().wall_gap_ns.store(wall_gap_ns(), std::memory_order_relaxed);
  std::vector<Taken> rings;
  // Acquire: pairs with the push of each ring on the stack.
  for (std::uint64_t slot = header().newest_slot.exchange(0, std::memory_order_acquire); slot != 0;) {
    // Read and not mapped, so that the rest of the stack is found even if there is no room to map this ring.
    std::array<std::uint64_t, offsetof(MarkRing, earlier_slot) / 8 + 1> words{};
    if (slot > last_slot_ || taken_.contains(slot) ||
        pread(file_.get(), words.data(), sizeof words, static_cast<off_t>(slot * kSlotBytes)) <= 0 ||
        words.front() != MarkRing::kMagic) {
      ++unusable_rings_;
      break;
    }
    taken_.insert(slot);
    try {
      rings.push_back(
          {slot, Mapping(file_.get(), sizeof(MarkRing), Mapping::Access::read, slot * kSlotBytes)});
    } catch (const std::exception&) {
      ++unusable_rings_;
    }
    slot = words.back();
  }
  std::ranges::reverse(rings);
  return rings;
}

bool RingPool::is_locked(std::uint64_t slot) const {
  struct flock lock = slot_lock(slot);
  return fcntl(file_.get(), F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}

bool RingPool::has_writer(std::uint64_t slot, pid_t pid) const {
  // The kernel searches all of a file's locks for each question. So with many rings, a live process is taken
  // for the writer at most checks, and one that has run another program is noticed about a second later.
  constexpr std::size_t kFewRings = 64;
  constexpr std::uint64_t kTurns = 8;
  constexpr std::int64_t kTurnNs = 128'000'000;
  const bool is_its_turn = (static_cast<std::uint64_t>(coarse_ns() / kTurnNs) + slot) % kTurns == 0;
  if (taken_.size() > kFewRings && !is_its_turn && pid > 0 && kill(pid, 0) == 0) return true;
  return is_locked(slot);
}

void RingPool::retire(std::uint64_t slot) {
  if (is_locked(slot)) return;
  // A freed ring has no magic, so it cannot be taken again.
  if (fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                static_cast<off_t>(slot * kSlotBytes), kSlotBytes) == 0)
    taken_.erase(slot);
}

}  // namespace hwtap::shm

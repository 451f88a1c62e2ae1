#include "shm/marks/thread_rings.hpp"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <mutex>
#include <utility>

#include "shm/marks/handover.hpp"

namespace hwtap::shm {

constinit thread_local MarkWriter* threads_writer = nullptr;

namespace {

struct Seat {
  MarkWriter writer;
  Seat* next_free = nullptr;
  bool is_shared = false;
};

// Never destroyed, since threads may mark while the process exits.
struct Seats {
  std::mutex mutex;
  std::vector<Seat*> all;
  Seat* free = nullptr;
  pthread_key_t key{};
  std::string directory;          // in place of $HWTAP_MARKS
  UnseenMarks* unseen = nullptr;  // the follower's, once it has been needed
  bool has_sought_unseen = false;
};

constinit std::atomic<std::uint64_t> ringless_marks = 0;

Seats& seats();

void give_back(void* taken) {
  auto* seat = static_cast<Seat*>(taken);
  threads_writer = nullptr;
  seat->writer.leave();
  const std::scoped_lock lock(seats().mutex);
  seat->next_free = std::exchange(seats().free, seat);
}

// The rings are the parent's, and are not mapped here.
void forget_in_child() {
  threads_writer = nullptr;
  pthread_setspecific(seats().key, nullptr);
  for (const Seat* seat : seats().all) delete seat;
  seats().all.clear();
  seats().free = nullptr;
  seats().mutex.unlock();
}

Seats& seats() {
  static Seats* const made = [] {
    auto* fresh = new Seats;
    if (pthread_key_create(&fresh->key, give_back) != 0) throw std::bad_alloc();
    pthread_atfork([] { seats().mutex.lock(); }, [] { seats().mutex.unlock(); }, forget_in_child);
    return fresh;
  }();
  return *made;
}

std::string followers_directory() {
  const char* named = secure_getenv(kMarksVariable);
  return !seats().directory.empty() || named == nullptr ? seats().directory : named;
}

// Null if there is no follower, or no way to count for it.
Word* unseen_count() {
  UnseenMarks*& unseen = seats().unseen;
  if (!std::exchange(seats().has_sought_unseen, true) && !followers_directory().empty())
    unseen = map_unseen_marks(followers_directory());
  return unseen == nullptr ? nullptr : &unseen->lines[unseen->turn++ % unseen->lines.size()].count;
}

void begin_ring(MarkRing& ring) {
  ring.clock_offset_ns = namespace_offset_ns();
  ring.pid = getpid();
  // A follower that sees the magic must see the rest.
  ring.magic.store(MarkRing::kMagic, std::memory_order_release);
}

MarkRing& private_ring() {
  void* memory = mmap(nullptr, sizeof(MarkRing), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, sizeof(MarkRing), MADV_DONTFORK);
  begin_ring(*static_cast<MarkRing*>(memory));
  return *static_cast<MarkRing*>(memory);
}

Seat* new_seat() {
  const std::string directory = followers_directory();
  if (MarkRing* shared = directory.empty() ? nullptr : share_ring(directory, begin_ring))
    return new Seat{.writer = MarkWriter(*shared), .is_shared = true};
  auto* seat = new Seat{MarkWriter(private_ring())};
  seat->writer.count_marks_in(unseen_count());
  return seat;
}

// Shares the ring with a new follower, keeping its address. Returns false if it could not be moved.
bool move_ring(const Seat& seat, const std::string& directory) {
  auto* ring = const_cast<MarkRing*>(&seat.writer.ring());
  const auto fill = [&](MarkRing& copy) {
    constexpr std::size_t kMagicBytes = sizeof ring->magic;
    std::memcpy(reinterpret_cast<char*>(&copy) + kMagicBytes, reinterpret_cast<char*>(ring) + kMagicBytes,
                sizeof *ring - kMagicBytes);
    copy.magic.store(MarkRing::kMagic, std::memory_order_release);
  };
  MarkRing* copy = share_ring(directory, fill, seat.is_shared ? ring->marks_made() : 0);
  // Not libc's, which UCX replaces with one that drops the last argument.
  return copy != nullptr &&
         syscall(SYS_mremap, copy, sizeof *ring, sizeof *ring, MREMAP_MAYMOVE | MREMAP_FIXED, ring) != -1;
}

}  // namespace

void send_marks_to(const char* directory) {
  const std::scoped_lock lock(seats().mutex);
  seats().directory = directory;
  seats().unseen = nullptr;
  seats().has_sought_unseen = false;
  seats().free = nullptr;
  for (Seat* seat : seats().all) {
    // Only its own thread can move a ring safely.
    seat->is_shared = &seat->writer == threads_writer && move_ring(*seat, directory);
    seat->writer.count_marks_in(seat->is_shared ? nullptr : unseen_count());
  }
}

void count_mark_with_no_ring() noexcept {
  ++ringless_marks;
  const int callers_errno = errno;
  try {
    const std::scoped_lock lock(seats().mutex);
    if (Word* count = unseen_count()) ++*count;
  } catch (const std::exception&) {
    // The program runs on.
  }
  errno = callers_errno;
}

std::uint64_t marks_with_no_ring() noexcept { return ringless_marks; }

MarkWriter* take_writer() noexcept {
  const int callers_errno = errno;
  try {
    Seats& known = seats();
    const std::scoped_lock lock(known.mutex);
    if (known.free == nullptr) {
      known.all.reserve(known.all.size() + 1);
      known.free = known.all.emplace_back(new_seat());
    }
    Seat* seat = std::exchange(known.free, known.free->next_free);
    pthread_setspecific(known.key, seat);
    seat->writer.enter(static_cast<std::uint32_t>(syscall(SYS_gettid)));
    threads_writer = &seat->writer;
  } catch (const std::exception&) {
    // The program runs on without its marks.
  }
  errno = callers_errno;
  return threads_writer;
}

std::vector<const MarkRing*> own_rings(std::size_t skipped) {
  const std::scoped_lock lock(seats().mutex);
  std::vector<const MarkRing*> rings;
  for (std::size_t i = skipped; i < seats().all.size(); ++i) rings.push_back(&seats().all[i]->writer.ring());
  return rings;
}

}  // namespace hwtap::shm

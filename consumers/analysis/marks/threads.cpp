#include "consumers/analysis/marks/threads.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <cstdlib>
#include <mutex>

#include "shm/support/descriptor.hpp"

namespace hwtap::analysis {

constinit thread_local MarkWriter* threads_writer = nullptr;

namespace {

struct Seat {
  MarkWriter writer;
  Seat* next_free = nullptr;
};

// Never destroyed, since threads may mark while the process exits.
struct Seats {
  std::mutex mutex;
  std::vector<Seat*> all;
  Seat* free = nullptr;
  pthread_key_t key{};
  std::string directory;  // in place of $HWTAP_MARKS
};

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

Descriptor new_file() {
  const char* directory =
      seats().directory.empty() ? secure_getenv(kMarksVariable) : seats().directory.c_str();
  if (directory == nullptr || *directory == '\0') return {};
  std::string path = std::string(directory) + "/XXXXXX";
  return Descriptor(mkostemp(path.data(), O_CLOEXEC));
}

// A file that cannot be filled stays, empty, and so tells the follower that marks are missing.
void* map_for_a_follower() {
  const Descriptor file = new_file();
  rlimit limit{};
  // Past the limit comes SIGXFSZ, and a page that was not reserved may be a SIGBUS. The mapping keeps the
  // lock, which thus lasts exactly until this process ends or runs another program.
  if (!file || getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(MarkRing) ||
      flock(file.get(), LOCK_EX) != 0 || posix_fallocate(file.get(), 0, sizeof(MarkRing)) != 0) {
    return MAP_FAILED;
  }
  return mmap(nullptr, sizeof(MarkRing), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, file.get(), 0);
}

MarkRing& new_ring() {
  void* memory = map_for_a_follower();
  if (memory == MAP_FAILED) {
    memory = mmap(nullptr, sizeof(MarkRing), PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  }
  if (memory == MAP_FAILED) throw std::bad_alloc();
  madvise(memory, sizeof(MarkRing), MADV_DONTFORK);
  MarkRing& ring = *static_cast<MarkRing*>(memory);
  ring.clock_offset_ns = shm::namespace_offset_ns();
  ring.pid = getpid();
  // A follower that sees the magic must see the rest.
  ring.magic.store(MarkRing::kMagic, std::memory_order_release);
  return ring;
}

}  // namespace

void send_marks_to(const char* directory) {
  const std::scoped_lock lock(seats().mutex);
  seats().directory = directory;
  seats().free = nullptr;
  for (const Seat* seat : seats().all) {
    // Only its own thread can move a ring safely.
    if (&seat->writer != threads_writer) {
      new_file();
      continue;
    }
    void* copy = map_for_a_follower();
    if (copy == MAP_FAILED) continue;
    auto* ring = const_cast<MarkRing*>(&seat->writer.ring());
    constexpr std::size_t kMagicBytes = sizeof ring->magic;
    std::memcpy(static_cast<char*>(copy) + kMagicBytes, reinterpret_cast<char*>(ring) + kMagicBytes,
                sizeof *ring - kMagicBytes);
    static_cast<MarkRing*>(copy)->magic.store(MarkRing::kMagic, std::memory_order_release);
    madvise(copy, sizeof *ring, MADV_DONTFORK);
    // Not libc's, which UCX replaces with one that drops the last argument.
    syscall(SYS_mremap, copy, sizeof *ring, sizeof *ring, MREMAP_MAYMOVE | MREMAP_FIXED, ring);
  }
}

MarkWriter* take_writer() noexcept {
  const int callers_errno = errno;
  try {
    Seats& known = seats();
    const std::scoped_lock lock(known.mutex);
    if (known.free == nullptr) {
      known.all.reserve(known.all.size() + 1);
      known.free = known.all.emplace_back(new Seat{MarkWriter(new_ring())});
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

}  // namespace hwtap::analysis

#include "engine/access/io_uring_reader.hpp"

#include <fcntl.h>
#include <liburing.h>
#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

constexpr unsigned kEntries = 128;
constexpr unsigned kSpareWorkers = 4;

io_uring_sqe* next_entry(io_uring* ring) noexcept {
  io_uring_sqe* entry = io_uring_get_sqe(ring);
  for (; entry == nullptr; entry = io_uring_get_sqe(ring)) io_uring_submit(ring);
  return entry;
}

}  // namespace

std::unique_ptr<IoUringReader> IoUringReader::create(std::span<const cpu_set_t> worker_cpus) {
  Descriptor wake_event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  auto ring = std::make_unique<io_uring>();
  if (!wake_event || io_uring_queue_init(kEntries, ring.get(), 0) != 0) return nullptr;
  std::unique_ptr<IoUringReader> created(new IoUringReader(std::move(ring), std::move(wake_event)));
  // A seccomp filter may allow the set-up and forbid the rest, so try each call once.
  created->poll_wake_event();
  if (io_uring_submit(created->ring_.get()) != 1 || !created->allow_workers(0)) return nullptr;
  io_uring_register_iowq_aff(created->ring_.get(), worker_cpus.size_bytes(), worker_cpus.data());
  return created;
}

IoUringReader::IoUringReader(std::unique_ptr<io_uring> ring, Descriptor wake_event)
    : ring_(std::move(ring)), wake_event_(std::move(wake_event)) {}

IoUringReader::~IoUringReader() { io_uring_queue_exit(ring_.get()); }

bool IoUringReader::allow_workers(std::size_t outstanding) noexcept {
  const auto most = static_cast<unsigned>(outstanding) + kSpareWorkers;
  std::array<unsigned, 2> bounded_and_not{most, most};
  return io_uring_register_iowq_max_workers(ring_.get(), bounded_and_not.data()) == 0;
}

void IoUringReader::queue(const KeptFile::Request& request, void* owner) noexcept {
  using Step = KeptFile::Step;
  io_uring_sqe* entry = next_entry(ring_.get());
  switch (request.step) {
    case Step::read:
      io_uring_prep_read(entry, request.fd, request.buffer, request.bytes, request.offset);
      break;
    case Step::stat_path:
      io_uring_prep_statx(entry, AT_FDCWD, request.path, 0, KeptFile::kStatMask, request.status);
      break;
    case Step::stat_open:
      io_uring_prep_statx(entry, request.fd, "", AT_EMPTY_PATH, KeptFile::kStatMask, request.status);
      break;
    case Step::open:
      io_uring_prep_openat(entry, AT_FDCWD, request.path, KeptFile::kOpenFlags, 0);
      break;
    default:
      io_uring_prep_close(entry, request.fd);
  }
  // Without this the kernel runs a sysfs or procfs read in our thread, however long it takes.
  io_uring_sqe_set_flags(entry, IOSQE_ASYNC);
  io_uring_sqe_set_data(entry, owner);
}

void IoUringReader::poll_wake_event() noexcept {
  io_uring_sqe* entry = next_entry(ring_.get());
  io_uring_prep_poll_add(entry, wake_event_.get(), POLLIN);
  io_uring_sqe_set_data(entry, nullptr);
}

void IoUringReader::wait(std::int64_t deadline_ns) noexcept {
  io_uring_submit(ring_.get());
  if (io_uring_cq_ready(ring_.get()) > 0) return;
  // The kernel counts a wait inside io_uring as I/O wait and I/O pressure, which would falsify both for the
  // node. So the wait is a poll of the ring's descriptor.
  const timespec left = to_timespec(std::max<std::int64_t>(deadline_ns - monotonic_ns(), 0));
  pollfd completed{ring_->ring_fd, POLLIN};
  ppoll(&completed, 1, &left, nullptr);
}

std::optional<IoUringReader::Completion> IoUringReader::next_completion() noexcept {
  for (io_uring_cqe* entry = nullptr; io_uring_peek_cqe(ring_.get(), &entry) == 0;) {
    const Completion completion{io_uring_cqe_get_data(entry), entry->res};
    io_uring_cqe_seen(ring_.get(), entry);
    if (completion.owner != nullptr) return completion;
    eventfd_t wakes = 0;
    eventfd_read(wake_event_.get(), &wakes);
    poll_wake_event();
  }
  return std::nullopt;
}

void IoUringReader::wake() const noexcept { eventfd_write(wake_event_.get(), 1); }

}  // namespace hwtap::engine

#include "shm/marks/doorbell.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/stat.h>

#include "shm/marks/short_path.hpp"

namespace hwtap::shm {
namespace {

constexpr const char* kBellName = ".bell";

// Both ends open it for reading and writing, so that a writer gets no SIGPIPE and the follower no POLLHUP.
constexpr int kBellFlags = O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC;

bool watch(const Descriptor& epoll, const Descriptor& file) {
  epoll_event event{.events = EPOLLIN};
  return epoll_ctl(epoll.get(), EPOLL_CTL_ADD, file.get(), &event) == 0;
}

}  // namespace

void ring_doorbell(const char* directory) noexcept {
  const Descriptor fifo(open(ShortPath(directory, kBellName).c_str(), kBellFlags));
  // A file that can seek is no FIFO, and is left as it is.
  if (!fifo || lseek(fifo.get(), 0, SEEK_CUR) >= 0) return;
  [[maybe_unused]] const ssize_t written = write(fifo.get(), "", 1);
}

Doorbell::Doorbell(const Descriptor& directory, const Descriptor& socket) {
  if (mkfifoat(directory.get(), kBellName, 0600) != 0) return;
  fifo_ = Descriptor(openat(directory.get(), kBellName, kBellFlags));
  if (!fifo_) return;
  // The directory's mode guards it, and a command may change its user after it has been given a ring.
  fchmod(fifo_.get(), 0666);
  either_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
  if (!watch(either_, fifo_) || (socket && !watch(either_, socket))) either_.reset();
}

void Doorbell::clear() const noexcept {
  // As much as a FIFO holds by default, so that a process which keeps writing cannot hold the follower here.
  constexpr int kMostReads = 16;
  std::array<char, 4096> rings;
  for (int reads = 0; reads < kMostReads; ++reads) {
    if (read(fifo_.get(), rings.data(), rings.size()) != std::ssize(rings)) break;
  }
}

}  // namespace hwtap::shm

#include "shm/marks/handover.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cstdlib>
#include <cstring>

#include "base/descriptor.hpp"
#include "base/socket_address.hpp"
#include "shm/clock.hpp"
#include "shm/marks/doorbell.hpp"
#include "shm/marks/ring_message.hpp"

namespace hwtap::shm {
namespace {

// A ring becomes a file only where more than this is free, since the program may need the room.
constexpr std::uint64_t kRoomLeftByFiles = std::uint64_t{1} << 30;

MarkRing* map_ring_file(const Descriptor& file) {
  rlimit limit{};
  // Past the limit comes SIGXFSZ, and a page that was not reserved may be a SIGBUS. The mapping keeps the
  // lock, which thus lasts exactly until this process ends or runs another program.
  if (!file || getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur < sizeof(MarkRing) ||
      flock(file.get(), LOCK_EX) != 0)
    return nullptr;
  int error = EINTR;
  while (error == EINTR) error = posix_fallocate(file.get(), 0, sizeof(MarkRing));
  void* memory = error != 0 ? MAP_FAILED
                            : mmap(nullptr, sizeof(MarkRing), PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_POPULATE, file.get(), 0);
  if (memory == MAP_FAILED) return nullptr;
  madvise(memory, sizeof(MarkRing), MADV_DONTFORK);
  return static_cast<MarkRing*>(memory);
}

MarkRing* share_through_socket(const std::string& directory, const std::function<void(MarkRing&)>& fill,
                               std::uint64_t told) {
  if (access((directory + '/' + kSocketName).c_str(), F_OK) != 0) return nullptr;
  const Descriptor file(memfd_create("hwtap-marks", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  MarkRing* ring = map_ring_file(file);
  if (ring == nullptr) return nullptr;
  fill(*ring);
  // The seal lets a follower map it with no fear of SIGBUS, whoever's it is.
  if (fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK) == 0 && send_ring(directory, file.get(), told))
    return ring;
  munmap(ring, sizeof *ring);
  return nullptr;
}

bool takes_files(const std::string& directory) {
  struct stat counts {};
  struct statvfs room {};
  // A follower that keeps no counts of unseen marks can learn of a ring only through a file.
  return stat((directory + '/' + kUnseenName).c_str(), &counts) != 0 ||
         (counts.st_uid == geteuid() && statvfs(directory.c_str(), &room) == 0 &&
          std::uint64_t{room.f_bavail} * room.f_frsize > kRoomLeftByFiles);
}

}  // namespace

bool send_ring(const std::string& directory, int ring_file, std::uint64_t told) {
  const Descriptor line(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  RingMessage message;
  message.told = told;
  cmsghdr* rights = CMSG_FIRSTHDR(&message.header);
  rights->cmsg_len = CMSG_LEN(sizeof ring_file);
  rights->cmsg_level = SOL_SOCKET;
  rights->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(rights), &ring_file, sizeof ring_file);
  return line && call_at_path(connect, line.get(), directory + '/' + kSocketName) &&
         sendmsg(line.get(), &message.header, MSG_NOSIGNAL) > 0;
}

MarkRing* share_ring(const std::string& directory, const std::function<void(MarkRing&)>& fill,
                     std::uint64_t told) {
  if (MarkRing* ring = share_through_socket(directory, fill, told)) return ring;
  if (!takes_files(directory)) return nullptr;
  std::string path = directory + "/XXXXXX";
  const Descriptor file(mkostemp(path.data(), O_CLOEXEC));
  MarkRing* ring = map_ring_file(file);
  if (ring != nullptr) {
    fill(*ring);
    ring_doorbell(directory.c_str());
  } else if (file) {
    unlink(path.c_str());
  }
  return ring;
}

UnseenMarks* map_unseen_marks(const std::string& directory) {
  const Descriptor file(open((directory + '/' + kUnseenName).c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (file && fstat(file.get(), &status) == 0 && status.st_size == sizeof(UnseenMarks)) {
    void* memory = mmap(nullptr, sizeof(UnseenMarks), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    if (memory != MAP_FAILED) return static_cast<UnseenMarks*>(memory);
  }
  tell_of_uncounted_marks(directory);
  return nullptr;
}

// An empty file made by mknod() takes neither a descriptor nor room, so this works when all else has failed.
void tell_of_uncounted_marks(const std::string& directory) {
  mknod((directory + '/' + std::to_string(getpid()) + '-' + std::to_string(monotonic_ns())).c_str(),
        S_IFREG | 0600, 0);
}

}  // namespace hwtap::shm

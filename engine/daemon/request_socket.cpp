#include "engine/daemon/request_socket.hpp"

#include <sys/stat.h>

#include <filesystem>
#include <random>

#include "base/error.hpp"
#include "base/socket_address.hpp"
#include "base/text.hpp"
#include "shm/drafts.hpp"
#include "shm/names.hpp"

namespace hwtap::engine {
namespace {

// A short queue, so that a reader who arrives during a flood of connections has few ahead of it.
constexpr int kBacklog = 32;

// It is short, to fit a socket's address. It is the same for each engine, so that the next clears what a
// killed one left, unless a stranger has taken it.
std::string free_draft_name(const std::filesystem::path& path) {
  const auto named = [&](std::uint32_t number) {
    return path.parent_path() / (".hwtap-socket-" + std::to_string(number));
  };
  const std::string usual = named(static_cast<std::uint32_t>(hash_value(path.filename())));
  return unlink(usual.c_str()) == 0 || errno == ENOENT ? usual : named(std::random_device()()).native();
}

}  // namespace

RequestSocket::RequestSocket(const std::string& segment_path, Readers readers)
    : path_(shm::socket_path(segment_path)), readers_(readers) {}

RequestSocket::~RequestSocket() {
  if (has_its_name()) unlink(path_.c_str());
}

bool RequestSocket::has_its_name() const noexcept {
  struct stat named {};
  return socket_ && lstat(path_.c_str(), &named) == 0 && named.st_ino == inode_ && S_ISSOCK(named.st_mode);
}

bool RequestSocket::renew() {
  if (has_its_name()) return false;
  const auto refusal = [&](const std::string& why) {
    return std::runtime_error("readers cannot ask for samples, since " + quote(path_) + ' ' + why);
  };
  struct stat status {};
  if (lstat(path_.c_str(), &status) == 0 && status.st_uid == geteuid() && !S_ISSOCK(status.st_mode))
    throw refusal("is a file of yours and no socket; move it, or choose another name with --segment");

  // Connecting takes the right to write, and nobody can connect before listen(). The socket gets its name in
  // one step, which leaves no moment to plant another.
  const std::string draft = free_draft_name(path_);
  const mode_t mode = readers_.mode | (readers_.mode & 0444) >> 1;
  Descriptor fresh(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fresh || !call_at_path(bind, fresh.get(), draft))
    throw refusal("cannot be made: " + error_text(errno));
  if ((readers_.group && lchown(draft.c_str(), static_cast<uid_t>(-1), *readers_.group) != 0) ||
      chmod(draft.c_str(), mode) != 0 || lstat(draft.c_str(), &status) != 0 ||
      listen(fresh.get(), kBacklog) != 0 || !shm::put_in_place(draft, path_)) {
    const int error = errno;
    unlink(draft.c_str());
    throw refusal("cannot be made: " + error_text(error, "remove what has that name"));
  }
  socket_ = std::move(fresh);
  inode_ = status.st_ino;
  return true;
}

}  // namespace hwtap::engine

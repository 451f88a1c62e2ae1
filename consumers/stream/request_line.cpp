#include "consumers/stream/request_line.hpp"

#include <poll.h>
#include <sys/stat.h>

#include <cstring>
#include <filesystem>

#include "base/error.hpp"
#include "base/socket_address.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "shm/names.hpp"

namespace hwtap::stream {
namespace {

using namespace std::chrono_literals;

// The engine answers by its own deadline even if a read hangs, so this passes only if it has stopped.
constexpr std::chrono::nanoseconds kAnswerPatience = shm::kSamplePatience + 50ms;
constexpr timeval kConnectPatience{0, 100'000};

std::optional<ino_t> inode_of(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? std::optional(status.st_ino)
                                                                     : std::nullopt;
}

}  // namespace

void RequestLine::aim_at(const shm::SegmentReader& segment) {
  // An engine that has only moved to a new segment keeps its connections.
  if (std::exchange(path_, segment.path()) != segment.path()) hang_up();
  owner_ = segment.owner();
  restore();
}

bool RequestLine::fail(const std::string& why) {
  failure_ = "the engine of " + quote(path_) + ' ' + why;
  return false;
}

// A forked child must not share its parent's connection, or each would get the other's answers.
bool RequestLine::is_connected() const {
  pollfd ended{socket_.get(), 0};
  return socket_ && pid_ == getpid() && inode_of(socket_.get()) == inode_ && poll(&ended, 1, 0) == 0;
}

void RequestLine::hang_up() noexcept {
  if (socket_ && inode_of(socket_.get()) != inode_) socket_.release();
  socket_.reset();
}

bool RequestLine::connect() {
  hang_up();
  std::error_code error;
  const std::string segment =
      std::filesystem::is_symlink(path_, error) ? std::filesystem::canonical(path_, error).native() : path_;
  Descriptor fresh(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (fresh) setsockopt(fresh.get(), SOL_SOCKET, SO_SNDTIMEO, &kConnectPatience, sizeof kConnectPatience);
  while (!fresh || !call_at_path(::connect, fresh.get(), shm::socket_path(segment))) {
    if (errno == EINTR) continue;
    timed_out_ = errno == EAGAIN;
    if (errno != ENOENT) return fail("cannot be reached: " + error_text(errno));
    return fail(
        "has no socket for requests; restart it if it is of an earlier release, and in a container bind its "
        "whole directory");
  }
  // Anyone can leave a socket in /dev/shm.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(fresh.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != owner_)
    return fail("does not own the socket beside it; remove that, since it is another user's");
  inode_ = inode_of(fresh.get()).value_or(0);
  socket_ = std::move(fresh);
  pid_ = getpid();

  // The engine takes requests in order, and receive() skips these answers.
  if (for_all_ns_ != shm::kNoPeriod) transmit({shm::Request::Kind::period, 0, for_all_ns_});
  std::map<std::int64_t, Groups> by_period;
  for (const auto& [group, period_ns] : by_group_) by_period[period_ns].push_back(group);
  for (auto& [period_ns, groups] : by_period)
    transmit({shm::Request::Kind::period, 0, period_ns, std::move(groups)});
  return true;
}

void RequestLine::restore() {
  if ((for_all_ns_ != shm::kNoPeriod || !by_group_.empty()) && !is_connected()) connect();
}

// The engine ends a connection whose answers pile up. A short read takes a whole message.
void RequestLine::drop_unread_answers() {
  for (char byte = 0; answered_id_ < last_id_ && recv(socket_.get(), &byte, 1, MSG_DONTWAIT) > 0;) continue;
}

bool RequestLine::transmit(shm::Request request) {
  request.id = ++last_id_;
  const std::string bytes = shm::encode(request);
  // An engine that has refused the connection has left its reason to be received.
  if (::send(socket_.get(), bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL) >= 0 || errno == EPIPE ||
      errno == ECONNRESET)
    return true;
  timed_out_ = errno == EAGAIN;
  return fail("cannot be asked: " + error_text(errno));
}

bool RequestLine::send(shm::Request::Kind kind, Groups groups, std::int64_t period_ns) {
  timed_out_ = false;
  deadline_ns_ = monotonic_ns() + kAnswerPatience.count();
  const bool was_connected = is_connected();
  if (was_connected) drop_unread_answers();
  return (was_connected || connect()) && transmit({kind, 0, period_ns, std::move(groups)});
}

bool RequestLine::await_answer(std::chrono::nanoseconds patience) const {
  pollfd spoken{socket_.get(), POLLIN};
  const timespec left = to_timespec(patience.count());
  return TEMP_FAILURE_RETRY(ppoll(&spoken, 1, &left, nullptr)) > 0;
}

ssize_t RequestLine::take_message(std::span<char> buffer) {
  iovec part{buffer.data(), buffer.size()};
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control{};
  msghdr message{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  const ssize_t count = recvmsg(socket_.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (const cmsghdr* header = count < 0 ? nullptr : CMSG_FIRSTHDR(&message);
      header != nullptr && header->cmsg_type == SCM_RIGHTS) {
    int descriptor = -1;
    std::memcpy(&descriptor, CMSG_DATA(header), sizeof descriptor);
    received_ = Descriptor(descriptor);
  }
  return count;
}

std::optional<shm::Answer> RequestLine::receive() {
  const auto buffer = std::make_unique_for_overwrite<std::array<char, shm::kLargestMessageBytes>>();
  for (bool was_reset = false;;) {
    pollfd spoken{socket_.get(), POLLIN};
    const timespec left = to_timespec(std::max<std::int64_t>(deadline_ns_ - monotonic_ns(), 0));
    const int ready = ppoll(&spoken, 1, &left, nullptr);
    if (ready < 0 && errno == EINTR) continue;
    timed_out_ = ready <= 0;
    if (timed_out_) return fail("did not answer in time; it may be stopped"), std::nullopt;
    const ssize_t count = take_message(*buffer);
    // A connection that was closed with our request unread reports that first, and then has its last answer.
    if (count < 0 && errno == ECONNRESET && !std::exchange(was_reset, true)) continue;
    std::optional<shm::Answer> answer =
        shm::decode_answer({buffer->data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))});
    if (answer && answer->outcome != shm::Answer::Outcome::not_understood &&
        answer->outcome != shm::Answer::Outcome::too_many_connections) {
      answered_id_ = answer->id;
      if (answered_id_ == last_id_) return answer;
      continue;
    }
    hang_up();
    fail(!answer ? "ended the connection"
         : answer->outcome == shm::Answer::Outcome::too_many_connections
             ? "has too many connections of this process or user; close some readers"
             : "did not understand the request; run the same release of hwtapd and libhwtap");
    return std::nullopt;
  }
}

std::optional<shm::Answer> RequestLine::ask(shm::Request::Kind kind, Groups groups) {
  return send(kind, std::move(groups)) ? receive() : std::nullopt;
}

bool RequestLine::send_hold(std::int64_t period_ns, const Groups& groups) {
  const bool is_sent = send(shm::Request::Kind::period, groups, period_ns);
  if (groups.empty()) {
    for_all_ns_ = period_ns;
    by_group_.clear();
  }
  for (const std::string& group : groups) by_group_[group] = period_ns;
  return is_sent;
}

std::optional<shm::Answer> RequestLine::hold(std::int64_t period_ns, const Groups& groups) {
  return send_hold(period_ns, groups) ? receive() : std::nullopt;
}

}  // namespace hwtap::stream

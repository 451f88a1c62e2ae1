#include "engine/daemon/timeline_server.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstring>

#include "engine/bpf/timeline_hooks.hpp"
#include "engine/schedule/threads.hpp"

namespace hwtap::engine {
namespace {

// Each adds to the cost of every switch on the node.
constexpr long kMostTimelines = 8;

constexpr int kLookAtReaderMs = 500;

bool is_in_group(int connection, const ucred& peer, gid_t group) {
  // The first call fails, and gives the size.
  socklen_t bytes = 0;
  getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, &group, &bytes);
  std::vector<gid_t> groups(bytes / sizeof(gid_t));
  return peer.gid == group ||
         (getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups.data(), &bytes) == 0 &&
          std::ranges::count(groups, group) > 0);
}

void reply(const Descriptor& connection, const shm::Answer& answer, int descriptor = -1) {
  std::string bytes = shm::encode(answer);
  iovec part{bytes.data(), bytes.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof descriptor)> control{};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  if (descriptor >= 0) {
    message.msg_control = control.data();
    message.msg_controllen = control.size();
    const cmsghdr header{CMSG_LEN(sizeof descriptor), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(control.data(), &header, sizeof header);
    std::memcpy(&control[CMSG_LEN(0)], &descriptor, sizeof descriptor);
  }
  sendmsg(connection.get(), &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

// A forked child may keep a dead reader's connection open.
void await_hang_up(const Descriptor& connection, pid_t reader) {
  pollfd ended{connection.get(), POLLIN};
  while (poll(&ended, 1, kLookAtReaderMs) <= 0 && (kill(reader, 0) == 0 || errno != ESRCH)) continue;
}

void keep_timeline(Descriptor connection, std::uint64_t id, const TimelineReader& reader) {
  try {
    const TimelineHooks hooks(reader);
    reply(connection, {shm::Answer::Outcome::granted, id}, hooks.descriptor());
    await_hang_up(connection, reader.pid);
    // Before the hooks go, since the reader takes an open connection to mean that the timeline is whole.
    connection.reset();
  } catch (const std::exception&) {
    reply(connection, {shm::Answer::Outcome::impossible, id});
  }
}

}  // namespace

void TimelineServer::serve(Descriptor connection, const shm::Request& request) {
  using enum shm::Answer::Outcome;
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  TimelineReader reader{
      .pid = peer.pid, .uid = peer.uid, .sees_other_users = peer.uid == 0 || peer.uid == geteuid()};
  for (const std::string& text : request.groups)
    std::from_chars(text.data(), text.data() + text.size(), reader.pid_namespace);
  const auto refuse = [&](shm::Answer::Outcome outcome) { reply(connection, {outcome, request.id}); };
  if (reader.pid_namespace == 0) return refuse(not_understood);
  if (readers_.is_off || !may_use_bpf() ||
      !(reader.sees_other_users || (readers_.group && is_in_group(connection.get(), peer, *readers_.group))))
    return refuse(not_allowed);
  // A reader outside the engine's pid namespace has no number here by which to know its descendants.
  if (reader.pid == 0) return refuse(impossible);
  if (holders_.use_count() > kMostTimelines ||
      !(reader.sees_other_users || groups_loads_.admits(monotonic_ns())))
    return refuse(limited);
  if (!reader.sees_other_users) groups_loads_.spend(1);
  try {
    start_thread("hwtap-timeline",
                 [kept = std::move(connection), id = request.id, reader, held = holders_]() mutable {
                   keep_timeline(std::move(kept), id, reader);
                 });
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): the reader sees its connection end
  }
}

}  // namespace hwtap::engine

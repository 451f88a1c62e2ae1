#include "engine/daemon/request_server.hpp"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "base/error.hpp"

namespace hwtap::engine {
namespace {

using Outcome = shm::Answer::Outcome;

// The keys of epoll's events. Connections have those after these.
constexpr std::uint64_t kListener = 0;
constexpr std::uint64_t kBell = 1;

constexpr std::size_t kMostConnections = 2048;
constexpr std::size_t kMostOfAProcess = 64;

// Each connection or message costs about 10 us, so a flood of either takes some 2 % of a core.
constexpr double kEventsEachSecond = 2000;
constexpr double kEventsSaved = 4000;
constexpr std::int64_t kMuteNs = 5'000'000;

// A process that makes more requests than this asks often.
constexpr double kUsualRequestsEachSecond = 10;
constexpr double kUsualRequestsSaved = 20;

// With no bell, tickets are looked at this often.
constexpr std::int64_t kLookAtTicketsNs = 100'000;

// The devices need descriptors too.
std::size_t room_for_connections() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  return std::min<rlim_t>(kMostConnections, files.rlim_cur / 4);
}

bool send_answer(int socket, const shm::Answer& answer) {
  const std::string bytes = shm::encode(answer);
  return send(socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

}  // namespace

RequestServer::RequestServer(Engine& engine, const Settings& settings, const std::string& segment_path)
    : engine_(engine),
      socket_(segment_path, settings.readers),
      timelines_(settings),
      events_(epoll_create1(EPOLL_CLOEXEC)),
      most_connections_(room_for_connections()),
      last_key_(kBell),
      accepts_(kEventsEachSecond, kEventsSaved),
      messages_(kEventsEachSecond, kEventsSaved) {
  // Edge-triggered, so that the bell need never be read.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.u64 = kBell}};
  epoll_ctl(events_.get(), EPOLL_CTL_ADD, engine.requests().bell(), &event);
}

// A connection that is not listened to is still reported when it hangs up.
void RequestServer::watch(int operation, int descriptor, std::uint64_t key, bool listens) const {
  epoll_event event{.events = listens ? std::uint32_t{EPOLLIN} : 0, .data = {.u64 = key}};
  epoll_ctl(events_.get(), operation, descriptor, &event);
}

void RequestServer::renew_socket() {
  if (!events_)
    throw std::runtime_error("readers cannot ask for samples, for lack of descriptors; raise ulimit -n");
  if (!socket_.renew()) return;
  muted_.erase(kListener);
  watch(EPOLL_CTL_ADD, socket_.get(), kListener, true);
}

void RequestServer::mute(std::uint64_t key, int descriptor) {
  if (muted_.empty()) unmute_ns_ = monotonic_ns() + kMuteNs;
  muted_[key] = descriptor;
  watch(EPOLL_CTL_MOD, descriptor, key, false);
}

void RequestServer::unmute_all() {
  for (const auto& [key, descriptor] : std::exchange(muted_, {})) watch(EPOLL_CTL_MOD, descriptor, key, true);
}

std::int64_t RequestServer::next_turn_ns() const {
  std::int64_t next_ns = muted_.empty() ? INT64_MAX : unmute_ns_;
  for (const auto& [key, pending] : pending_)
    next_ns = std::min(
        next_ns, engine_.requests().bell() < 0 ? monotonic_ns() + kLookAtTicketsNs : pending.deadline_ns);
  return next_ns;
}

// When there are too many, the connection that has been silent for longest goes, unless it holds something.
// Its reader connects again when it next asks. One user cannot push out another's.
bool RequestServer::make_room_for(const Asker& asker) {
  std::size_t of_process = 0;
  std::size_t of_user = 0;
  const Connection* idlest = nullptr;
  for (const auto& [key, connection] : connections_) {
    if (connection.asker.uid != asker.uid) continue;
    ++of_user;
    if (asker.pid != 0 && connection.asker.pid == asker.pid) ++of_process;
    if ((idlest == nullptr || connection.heard_ns < idlest->heard_ns) && !pending_.contains(key) &&
        !engine_.requests().holds_any(key))
      idlest = &connection;
  }
  if (of_process >= kMostOfAProcess) return false;
  // A user may have as many as are left for all the others.
  if (of_user < most_connections_ - connections_.size()) return true;
  if (idlest != nullptr) close(idlest->asker.connection);
  return idlest != nullptr;
}

void RequestServer::accept_new() {
  if (!accepts_.admits(monotonic_ns())) return mute(kListener, socket_.get());
  accepts_.spend(1);
  Descriptor socket(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
  // With no descriptor to spare, the connection stays in the queue.
  if (!socket) return errno == EAGAIN ? void() : mute(kListener, socket_.get());
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return;
  const Asker asker{++last_key_, peer.uid, peer.pid};
  if (!make_room_for(asker)) return void(send_answer(socket.get(), {Outcome::too_many_connections}));
  watch(EPOLL_CTL_ADD, socket.get(), asker.connection, true);
  connections_.emplace(asker.connection, Connection{std::move(socket), asker, monotonic_ns()});
}

void RequestServer::close(std::uint64_t key) {
  engine_.requests().release(key);
  pending_.erase(key);
  muted_.erase(key);
  connections_.erase(key);
}

// A reader whose answers have filled its socket is not reading them.
void RequestServer::answer(std::uint64_t key, const shm::Answer& answer) {
  if (!send_answer(connections_.at(key).socket.get(), answer)) close(key);
}

void RequestServer::answer_pending(std::uint64_t key) {
  const Pending pending = std::move(pending_.extract(key).mapped());
  answer(key, {pending.order.ticket->is_finished() ? pending.order.outcome : Outcome::late, pending.id});
}

void RequestServer::hand_to_timelines(Connection& connection, const shm::Request& request) {
  watch(EPOLL_CTL_DEL, connection.socket.get(), connection.asker.connection, false);
  timelines_.serve(std::move(connection.socket), request);
  close(connection.asker.connection);
}

void RequestServer::act_on(Connection& connection, const shm::Request& request) {
  RequestDesk& desk = engine_.requests();
  const Asker& asker = connection.asker;
  shm::Answer result;
  switch (request.kind) {
    case shm::Request::Kind::sample:
      pending_[asker.connection] = {desk.sample(asker, request.groups), request.id,
                                    monotonic_ns() + Duration(shm::kSamplePatience).count()};
      return;
    case shm::Request::Kind::period:
      result = desk.hold(asker, request.period_ns, request.groups);
      break;
    case shm::Request::Kind::holders:
      result = desk.holders(asker);
      break;
    case shm::Request::Kind::start_sources:
      engine_.start_deferred_sources(request.groups);
      break;
    case shm::Request::Kind::timeline:
      return hand_to_timelines(connection, request);
  }
  result.id = request.id;
  answer(asker.connection, result);
}

void RequestServer::hear(std::uint64_t key, bool has_hung_up) {
  if (has_hung_up) return close(key);
  // A reader that speaks again has given up on its last request.
  if (pending_.contains(key)) answer_pending(key);
  const auto found = connections_.find(key);
  if (found == connections_.end()) return;
  Connection& connection = found->second;
  const std::int64_t now_ns = monotonic_ns();
  Allowance& habit = habits_
                         .try_emplace({connection.asker.uid, connection.asker.pid}, kUsualRequestsEachSecond,
                                      kUsualRequestsSaved)
                         .first->second;
  connection.asker.asks_often = !habit.admits(now_ns);
  if (!messages_.admits(now_ns, connection.asker.asks_often)) return mute(key, connection.socket.get());

  const std::int64_t cpu_before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  const ssize_t count = recv(connection.socket.get(), buffer_.data(), buffer_.size(), MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return;
  if (!connection.asker.asks_often) habit.spend(1);
  connection.heard_ns = now_ns;
  if (const auto request =
          shm::decode_request({buffer_.data(), static_cast<std::size_t>(std::max<ssize_t>(count, 0))})) {
    act_on(connection, *request);
  } else {
    send_answer(connection.socket.get(), {Outcome::not_understood});
    close(key);
  }
  // A message that names thousands of groups counts for many.
  constexpr double kUsualCostNs = 20'000;
  messages_.spend(std::clamp(
      static_cast<double>(clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns) / kUsualCostNs, 1.0, 200.0));
}

void RequestServer::serve() {
  if (!muted_.empty() && monotonic_ns() >= unmute_ns_) unmute_all();
  std::array<epoll_event, 32> events{};
  const int count = epoll_wait(events_.get(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events.data(), std::max(count, 0))) {
    const std::uint64_t key = event.data.u64;
    if (key == kListener) accept_new();
    if (key > kBell) hear(key, (event.events & (EPOLLHUP | EPOLLERR)) != 0);
  }
  const std::int64_t now_ns = monotonic_ns();
  for (auto next = pending_.begin(); next != pending_.end();) {
    const auto& [key, pending] = *next++;
    if (pending.order.ticket->is_finished() || now_ns >= pending.deadline_ns)
      answer_pending(std::uint64_t{key});
  }
}

void RequestServer::do_chores() {
  for (auto next = connections_.begin(); next != connections_.end();) {
    const Asker asker = next++->second.asker;
    if (asker.pid != 0 && engine_.requests().holds_any(asker.connection) && kill(asker.pid, 0) != 0 &&
        errno == ESRCH)
      close(asker.connection);
  }
  for (auto habit = habits_.begin(); habit != habits_.end();)
    habit = habit->second.is_full(monotonic_ns()) ? habits_.erase(habit) : std::next(habit);
  engine_.requests().review();
}

}  // namespace hwtap::engine

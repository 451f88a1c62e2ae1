// Readers' connections to the socket beside the segment. It never waits for a reader, and bounds the
// connections and the time that any reader can take. RequestDesk decides what each request gets.
#pragma once

#include <map>
#include <set>

#include "engine/daemon/request_socket.hpp"
#include "engine/daemon/timeline_server.hpp"
#include "engine/schedule/engine.hpp"

namespace hwtap::engine {

class RequestServer {
 public:
  RequestServer(Engine& engine, const Settings& settings, const std::string& segment_path);

  // Call serve() when this is readable, and at next_turn_ns() in any case.
  int descriptor() const noexcept { return events_.get(); }
  std::int64_t next_turn_ns() const;
  void serve();

  // Listens under the socket's name, if it does not. Throws if it cannot.
  void renew_socket();

  // Ends the connections of processes that have died, which a forked child may be keeping open, and reviews
  // what is held.
  void do_chores();

 private:
  // A request for samples whose answer is yet to be sent.
  struct Pending {
    RequestDesk::Order order;
    std::uint64_t id;
    std::int64_t deadline_ns;
  };

  struct Connection {
    Descriptor socket;
    Asker asker;
    std::int64_t heard_ns = 0;
  };

  void watch(int operation, int descriptor, std::uint64_t key, bool listens) const;
  void mute(std::uint64_t key, int descriptor);
  void unmute_all();
  void accept_new();
  bool make_room_for(const Asker& asker);
  void hear(std::uint64_t key, bool has_hung_up);
  void hand_to_timelines(Connection& connection, const shm::Request& request);
  void act_on(Connection& connection, const shm::Request& request);
  void answer_pending(std::uint64_t key);
  void answer(std::uint64_t key, const shm::Answer& answer);
  void close(std::uint64_t key);

  Engine& engine_;
  RequestSocket socket_;
  TimelineServer timelines_;
  Descriptor events_;
  std::size_t most_connections_;
  std::uint64_t last_key_;
  std::map<std::uint64_t, Connection> connections_;
  std::map<std::uint64_t, Pending> pending_;             // by connection
  std::map<std::pair<uid_t, pid_t>, Allowance> habits_;  // a process that has used its own up asks often
  Allowance accepts_;
  Allowance messages_;
  std::map<std::uint64_t, int> muted_;  // descriptors by key
  std::int64_t unmute_ns_ = 0;
  std::string buffer_ = std::string(shm::kLargestMessageBytes + 1, '\0');
};

}  // namespace hwtap::engine

// A reader's connection to the socket beside a segment. It connects at the first request, and remembers the
// periods that it holds, so that it can ask a new engine for them too.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "base/descriptor.hpp"
#include "shm/requests.hpp"
#include "shm/segment_reader.hpp"

namespace hwtap::stream {

// One thread at a time may call it. Each request returns nothing if it had no answer; failure() then says
// why.
class RequestLine {
 public:
  using Groups = std::vector<std::string>;  // none means all

  RequestLine() = default;
  RequestLine(const RequestLine&) = delete;
  RequestLine& operator=(const RequestLine&) = delete;
  ~RequestLine() { hang_up(); }

  // Speaks to this segment's engine from now on.
  void aim_at(const shm::SegmentReader& segment);

  // Asks again for what it holds, if the connection has ended.
  void restore();

  std::optional<shm::Answer> ask(shm::Request::Kind kind, Groups groups = {});
  std::optional<shm::Answer> hold(std::int64_t period_ns, const Groups& groups);

  // The halves of those two, for asking several engines at once, or for not waiting at all.
  bool send_hold(std::int64_t period_ns, const Groups& groups);
  bool send(shm::Request::Kind kind, Groups groups, std::int64_t period_ns = shm::kNoPeriod);
  std::optional<shm::Answer> receive();

  // For an answer that takes long: waits that long for it. If this is true, receive() does not wait.
  bool await_answer(std::chrono::nanoseconds patience) const;

  // The descriptor that came with the last answer, if one did.
  Descriptor take_descriptor() { return std::move(received_); }

  bool is_connected() const;

  // Whether the last request reached the engine, which then did not answer in time.
  bool timed_out() const { return timed_out_; }
  const std::string& failure() const { return failure_; }

 private:
  ssize_t take_message(std::span<char> buffer);
  bool connect();
  void hang_up() noexcept;
  void drop_unread_answers();
  bool transmit(shm::Request request);
  bool fail(const std::string& why);

  std::string path_;
  uid_t owner_ = 0;
  Descriptor socket_;
  Descriptor received_;
  ino_t inode_ = 0;  // of the socket, since the program may have closed its descriptor and reused the number
  pid_t pid_ = 0;    // that connected
  std::uint64_t last_id_ = 0;
  std::uint64_t answered_id_ = 0;
  std::int64_t deadline_ns_ = 0;
  std::int64_t for_all_ns_ = shm::kNoPeriod;
  std::map<std::string, std::int64_t> by_group_;
  bool timed_out_ = false;
  std::string failure_;
};

}  // namespace hwtap::stream

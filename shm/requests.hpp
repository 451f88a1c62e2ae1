// The messages on the socket beside a segment. docs/requests.md is the specification; this is its one copy in
// code.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hwtap::shm {

inline constexpr std::size_t kLargestMessageBytes = 32768;

// The longest that an engine waits for the samples of a request.
inline constexpr std::chrono::milliseconds kSamplePatience{250};

// The periods that may be asked for, and two that stand for something else.
inline constexpr std::int64_t kShortestPeriodNs = 100;
inline constexpr std::int64_t kLongestPeriodNs = 3'600'000'000'000;
inline constexpr std::int64_t kNoPeriod = 0;       // gives up what the connection holds
inline constexpr std::int64_t kDemandPeriod = -1;  // each group's own: see Group::demand_period

struct Request {
  enum class Kind : std::uint32_t {
    sample = 1,
    period = 2,
    holders = 3,        // who holds a period
    start_sources = 4,  // that the engine has left for later: those named, or else those of details
    timeline = 5,       // its one text is the inode of the asker's pid namespace
  };

  Kind kind = Kind::sample;
  std::uint64_t id = 0;             // which the answer repeats
  std::int64_t period_ns = 0;       // for Kind::period
  std::vector<std::string> groups;  // none means all

  bool operator==(const Request&) const = default;
};

// A connection that holds a period. The asker is told the process only of its own user's, unless it is root
// or the engine's user.
struct Holder {
  std::uint32_t uid = 0;
  std::uint32_t pid = 0;  // 0 if it is withheld or unknown
  std::int64_t asked_ns = 0;
  std::int64_t granted_ns = 0;  // the shortest
  std::uint32_t tasks = 0;      // how many reads it has hastened
  float share = 0;              // of a core, which that would cost with no other holder

  bool operator==(const Holder&) const = default;
};

struct Answer {
  enum class Outcome : std::uint32_t {
    granted = 0,
    limited = 1,  // by a source's minimum, the budget or the room for history
    late = 2,     // a read did not return in time
    not_understood = 3,
    too_many_connections = 4,
    not_allowed = 5,  // these two refuse a timeline
    impossible = 6,
  };

  Outcome outcome = Outcome::granted;
  std::uint64_t id = 0;
  std::int64_t shortest_ns = 0;  // of the periods that those groups now have, for Kind::period
  std::int64_t longest_ns = 0;
  float budget = 0;             // of a core, for all requests together
  float share = 0;              // that the periods now take
  std::uint64_t asker_pid = 0;  // as the engine sees it, for Kind::holders
  std::vector<Holder> holders;

  bool operator==(const Answer&) const = default;
};

// A request whose names do not fit in a message is written as one for all groups.
std::string encode(const Request& request);
std::string encode(const Answer& answer);

// Both return nothing for bytes that are no such message.
std::optional<Request> decode_request(std::string_view bytes);
std::optional<Answer> decode_answer(std::string_view bytes);

}  // namespace hwtap::shm

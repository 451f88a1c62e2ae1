#include "shm/requests.hpp"

#include <algorithm>
#include <array>
#include <cstring>

namespace hwtap::shm {
namespace {

using Tag = std::array<char, 4>;

constexpr Tag kRequestTag{'H', 'W', 'Q', '1'};
constexpr Tag kAnswerTag{'H', 'W', 'A', '1'};

// The groups' names follow, each ended by a NUL.
struct RequestHead {
  Tag tag;
  Request::Kind kind = Request::Kind::sample;
  std::uint64_t id;
  std::int64_t period_ns;
};

// The holders follow.
struct AnswerHead {
  Tag tag;
  Answer::Outcome outcome;
  std::uint64_t id;
  std::int64_t shortest_ns;
  std::int64_t longest_ns;
  float budget;
  float share;
  std::uint64_t asker_pid;
};
static_assert(sizeof(RequestHead) == 24 && sizeof(AnswerHead) == 48 && sizeof(Holder) == 32);

template <class Part>
std::string_view bytes_of(const Part& part) {
  return {reinterpret_cast<const char*>(&part), sizeof part};
}

template <class Part>
bool take_part(std::string_view& bytes, Part& part) {
  if (bytes.size() < sizeof part) return false;
  std::memcpy(static_cast<void*>(&part), bytes.data(), sizeof part);
  bytes.remove_prefix(sizeof part);
  return true;
}

}  // namespace

std::string encode(const Request& request) {
  std::string bytes(bytes_of(RequestHead{kRequestTag, request.kind, request.id, request.period_ns}));
  for (const std::string& group : request.groups) bytes.append(group).push_back('\0');
  if (bytes.size() > kLargestMessageBytes) bytes.resize(sizeof(RequestHead));
  return bytes;
}

std::string encode(const Answer& answer) {
  std::string bytes(bytes_of(AnswerHead{kAnswerTag, answer.outcome, answer.id, answer.shortest_ns,
                                        answer.longest_ns, answer.budget, answer.share, answer.asker_pid}));
  for (const Holder& holder : answer.holders) {
    if (bytes.size() + sizeof holder <= kLargestMessageBytes) bytes += bytes_of(holder);
  }
  return bytes;
}

std::optional<Request> decode_request(std::string_view bytes) {
  RequestHead head{};
  if (bytes.size() > kLargestMessageBytes || !take_part(bytes, head) || head.tag != kRequestTag ||
      head.kind < Request::Kind::sample || head.kind > Request::Kind::timeline ||
      !(bytes.empty() || bytes.ends_with('\0')))
    return std::nullopt;
  const bool is_in_range = head.period_ns >= kShortestPeriodNs && head.period_ns <= kLongestPeriodNs;
  if (!is_in_range && head.period_ns != kNoPeriod && head.period_ns != kDemandPeriod) return std::nullopt;
  Request request{head.kind, head.id, head.period_ns};
  while (!bytes.empty()) {
    const std::string& group = request.groups.emplace_back(bytes.data());
    if (group.empty()) return std::nullopt;
    bytes.remove_prefix(group.size() + 1);
  }
  return request;
}

std::optional<Answer> decode_answer(std::string_view bytes) {
  AnswerHead head{};
  if (!take_part(bytes, head) || head.tag != kAnswerTag || bytes.size() % sizeof(Holder) != 0)
    return std::nullopt;
  Answer answer{head.outcome, head.id,    head.shortest_ns, head.longest_ns,
                head.budget,  head.share, head.asker_pid};
  for (Holder holder; take_part(bytes, holder);) answer.holders.push_back(holder);
  return answer;
}

}  // namespace hwtap::shm

// The helper's end of the socket to its rank, which is its standard input.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/time.hpp"

namespace hwtap::mpi {

inline void send_to_rank(const std::string& message) {
  const std::uint64_t length = message.size();
  const std::string whole = std::string(reinterpret_cast<const char*>(&length), sizeof length) + message;
  for (std::string_view rest = whole; !rest.empty();) {
    const ssize_t sent = TEMP_FAILURE_RETRY(send(STDIN_FILENO, rest.data(), rest.size(), MSG_NOSIGNAL));
    if (sent <= 0) return;
    rest.remove_prefix(sent);
  }
}

// Returns nothing once the rank has gone.
inline std::optional<std::string> receive_from_rank() {
  const auto fill = [](void* bytes, std::size_t count) {
    for (std::size_t done = 0; done < count;) {
      const ssize_t received =
          TEMP_FAILURE_RETRY(read(STDIN_FILENO, static_cast<char*>(bytes) + done, count - done));
      if (received <= 0) return false;
      done += received;
    }
    return true;
  };
  std::uint64_t length = 0;
  if (!fill(&length, sizeof length)) return std::nullopt;
  std::string message(length, '\0');
  return fill(message.data(), length) ? std::optional(std::move(message)) : std::nullopt;
}

// What each rank of the node has said, the first rank first. Empty once this helper's rank has gone.
inline std::vector<std::string> receive_slots() {
  constexpr std::size_t kSlotBytes = 4096;
  const std::string all = receive_from_rank().value_or("");
  std::vector<std::string> slots;
  for (std::size_t start = 0; start < all.size(); start += kSlotBytes) slots.emplace_back(&all[start]);
  return slots;
}

// It returns early if one of `others` is readable. A rank that has gone is not listened to.
inline bool rank_speaks_within(std::chrono::nanoseconds time, bool has_rank, const std::vector<int>& others) {
  const timespec patience = to_timespec(std::max<std::int64_t>(time.count(), 0));
  std::vector<pollfd> awaited{{has_rank ? STDIN_FILENO : -1, POLLIN}};
  for (const int other : others) awaited.push_back({other, POLLIN});
  return ppoll(awaited.data(), awaited.size(), &patience, nullptr) > 0 && awaited[0].revents != 0;
}

}  // namespace hwtap::mpi

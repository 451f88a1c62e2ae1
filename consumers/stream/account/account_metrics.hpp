// The account as a group of metrics, by which charts, traces and exports have it on their timelines.
#pragma once

#include "consumers/model/pattern.hpp"
#include "consumers/stream/sink.hpp"

namespace hwtap::stream {

// Whether the pattern matches any of them.
bool names_account_metric(const Pattern& pattern);

class AccountMetrics {
 public:
  // Declares those that the patterns choose, if there are any, as the next of `group_count` groups.
  AccountMetrics(const Patterns& patterns, std::uint32_t& group_count, Sink& sink);

  // `pause_ns` is the time until the next look.
  void sample(const Usage& usage, std::int64_t pause_ns);

 private:
  Sink& sink_;
  std::uint32_t group_;
  std::vector<std::size_t> chosen_;
  std::vector<std::uint64_t> raw_;
};

}  // namespace hwtap::stream

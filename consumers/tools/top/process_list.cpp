#include "consumers/tools/top/process_list.hpp"

#include <algorithm>
#include <thread>

#include "base/time.hpp"

namespace hwtap::top {
namespace {

// The kernel counts a running thread's time at its ticks, so a shorter interval would be rough.
constexpr std::int64_t kShortestIntervalNs = 250'000'000;

}  // namespace

const std::vector<ProcessList::Row>& ProcessList::rows() {
  const auto any = [](pid_t) { return true; };
  const std::uint64_t last_update = std::exchange(read_in_update_, update_);
  if (last_update == update_) return rows_;
  if (!node_ || last_update + 1 != update_) {
    node_.emplace(monotonic_ns()).read_all(any, true);
    std::this_thread::sleep_for(std::chrono::nanoseconds(kShortestIntervalNs));
  } else if (monotonic_ns() - read_ns_ < kShortestIntervalNs) {
    return rows_;
  }
  rows_.clear();
  for (stream::Activity& activity : node_->read_all(any, true)) {
    const double seconds = seconds_of(activity.until_ns - activity.since_ns);
    rows_.push_back({std::move(activity), seconds});
  }
  read_ns_ = monotonic_ns();
  std::ranges::stable_sort(rows_, std::greater(), [](const Row& row) {
    return row.activity.cpu_ns + row.activity.wait_ns.value_or(0);
  });
  return rows_;
}

}  // namespace hwtap::top

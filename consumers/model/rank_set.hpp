// A set of ranks, kept as ranges, since a job may have a million.
#pragma once

#include <cstdint>
#include <map>

namespace hwtap::model {

class RankSet {
 public:
  void add(std::uint32_t rank) {
    auto after = ranges_.upper_bound(rank);
    auto range = after == ranges_.begin() ? ranges_.end() : std::prev(after);
    if (range != ranges_.end() && range->second >= rank) return;
    ++count_;
    if (range == ranges_.end() || range->second + 1 != rank) range = ranges_.emplace_hint(after, rank, rank);
    range->second = rank;
    if (after == ranges_.end() || after->first != rank + 1) return;
    range->second = after->second;
    ranges_.erase(after);
  }

  // Those below `size` that this set lacks.
  RankSet missing_of(std::uint32_t size) const {
    RankSet missing;
    std::uint64_t next = 0;
    const auto add_up_to = [&](std::uint64_t end) {
      if (next >= end) return;
      missing.ranges_[static_cast<std::uint32_t>(next)] = static_cast<std::uint32_t>(end - 1);
      missing.count_ += end - next;
    };
    for (const auto& [first, last] : ranges_) {
      add_up_to(first < size ? first : size);
      next = std::uint64_t{last} + 1;
    }
    add_up_to(size);
    return missing;
  }

  std::uint64_t count() const { return count_; }

  // The last rank of each, by its first.
  const std::map<std::uint32_t, std::uint32_t>& ranges() const { return ranges_; }

 private:
  std::map<std::uint32_t, std::uint32_t> ranges_;
  std::uint64_t count_ = 0;
};

}  // namespace hwtap::model

// Parses a row of counts of which nearly all are 0. A large machine's /proc/interrupts has a column for each
// CPU and a row for each queue of each device, and a queue interrupts only a CPU or two.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace hwtap::engine {

struct CpuCount {
  unsigned cpu;
  std::uint64_t count;

  bool operator==(const CpuCount&) const = default;
};

// Cuts a count for each of `cpus` off the front of `text`, and replaces `counts` with those that are not 0.
// False if a count is missing, is not a number, or is a negative number printed unsigned.
bool take_sparse_counts(std::string_view& text, std::span<const unsigned> cpus,
                        std::vector<CpuCount>& counts);

}  // namespace hwtap::engine

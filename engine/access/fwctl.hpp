// A ConnectX adapter's counter registers, through fwctl (Linux 6.15 and later).
//
// The kernel passes register writes under every scope, and a set `clr` bit zeroes a group even on a read. So
// each request is built here from scratch, and a caller can choose only which counters to read.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/descriptor.hpp"

namespace hwtap::engine {

struct CounterGroup {
  enum class Of { port, pcie };  // the PPCNT register, or MPCNT

  Of of = Of::port;
  std::uint8_t group = 0;
  std::uint8_t priority = 0;
};

// Each call returns 0 or an errno.
class Fwctl {
 public:
  using Counters = std::array<std::uint32_t, 62>;  // as the adapter gives them: big-endian

  // Opening takes a firmware context, so do it once. Returns ENOTTY for a device that is not mlx5.
  int open(const std::string& path) noexcept;
  bool is_open() const noexcept { return static_cast<bool>(file_); }

  // Returns EREMOTEIO if the firmware refuses, as it does for a group that it lacks.
  int read(CounterGroup which, Counters& counters) const noexcept;

 private:
  Descriptor file_;
};

}  // namespace hwtap::engine

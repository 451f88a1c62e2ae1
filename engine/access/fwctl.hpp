// A ConnectX adapter's counter registers, through fwctl (Linux 6.15 and later).
//
// The kernel passes register writes under every scope, and a set `clr` bit zeroes a group even on a read. So
// the request is made here from nothing each time, and a caller can choose only which counters to read.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "base/descriptor.hpp"

namespace hwtap::engine {

struct CounterGroup {
  enum class Of { port, pcie };  // PPCNT, MPCNT

  Of of = Of::port;
  std::uint8_t group = 0;
  std::uint8_t priority = 0;
};

// Each call returns 0 or an errno.
class Fwctl {
 public:
  using Counters = std::array<std::uint32_t, 62>;  // as the adapter gives them: big-endian

  // Opening takes a firmware context, so do it once. ENOTTY if it is another make of device.
  int open(const std::string& path) noexcept;
  bool is_open() const noexcept { return static_cast<bool>(file_); }

  // EREMOTEIO if the firmware refuses, as it does for a group that it lacks.
  int read(CounterGroup which, Counters& counters) const noexcept;

 private:
  Descriptor file_;
};

}  // namespace hwtap::engine

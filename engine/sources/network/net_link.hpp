// What sysfs says of one network interface: where it stands among the others, and how fast it can count.
#pragma once

#include <cstdint>
#include <string>

#include "engine/access/root.hpp"

namespace hwtap::engine {

struct NetLink {
  // Traffic that enters or leaves the namespace crosses one of its outermost interfaces, and may cross any
  // number of the deeper ones too. So a total counts only those of the least depth that there is.
  static constexpr int kPort = 0;         // hardware, or the interface that a container was given
  static constexpr int kPeered = 1;       // one end of a pair
  static constexpr int kBridgedPeer = 2;  // an end that is on a bridge, and so leads inwards to a guest
  static constexpr int kTunnel = 3;       // any other interface that lies on none
  static constexpr int kStacked = 4;      // a bond, bridge or VLAN; one more for each further level
  static constexpr int kLoopback = 100;   // never counted

  int depth = kPort;
  bool counts_in_software = false;  // so its counters are as wide as the kernel's long
  bool keeps_to_its_speed = false;  // its reported speed is a true limit on its traffic
  std::uint64_t megabits = 0;       // its speed in Mb/s, or 0 if unknown

  bool operator==(const NetLink&) const = default;
};

// Finds out all but the speed, and so waits for no driver. Goes by the name if sysfs has no such interface.
NetLink inspect_link(const Root& root, const std::string& name);

// Reads the speed, which is 0 while the link is down. This takes the kernel's lock on all networking, and may
// ask the card's firmware.
std::uint64_t read_megabits(const Root& root, const std::string& name);

}  // namespace hwtap::engine

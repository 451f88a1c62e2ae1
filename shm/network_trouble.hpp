// Which network counters mean trouble. Sources flag these as disturbances, and findings sort them.
#pragma once

#include <cstdint>
#include <string_view>

namespace hwtap {

enum class NetworkTrouble : std::uint8_t {
  none,
  drop,        // a good packet was lost, mostly for lack of room
  congestion,  // an RDMA fabric made a sender wait or slow down
  retransmit,
  gave_up,  // a queue pair ran out of retries, and failed
  error,
};

// From a metric's whole name, such as "ethtool.rx_missed". A name that is not known means none.
NetworkTrouble network_trouble_of(std::string_view metric);

}  // namespace hwtap

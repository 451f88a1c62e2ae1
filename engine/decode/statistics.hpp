// Drivers give their statistics no type, only a name.
#pragma once

#include <algorithm>
#include <string>

#include "shm/support/text.hpp"

namespace hwtap::engine {

inline bool mentions(const std::string& name, std::initializer_list<std::string_view> parts) {
  const std::string lower = lower_case(name);
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return lower.find(part) != std::string::npos; });
}

inline bool is_level(const std::string& name) {
  return mentions(name, {"active_", "watermark", "temp",  "pending", "inuse", "in_use", "inflight",
                         "queued",  "max_",      "_max",  "min_",    "avg",   "_cur",   "curr",
                         "cur_",    "per_",      "_rate", "posted",  "avail", "limit"});
}

// A gauge taken for a counter would be widened into a wrong number, while a counter taken for a gauge only
// lacks a rate. So a name has to say that it counts.
inline bool is_event_count(const std::string& name) {
  return !is_level(name) &&
         mentions(name, {"packet",       "pkt",        "byte",     "octet",     "frame",    "cast",
                         "err",          "drop",       "discard",  "collision", "_coll",    "csum",
                         "xdp",          "timeout",    "miss",     "fail",      "kick",     "event",
                         "interrupt",    "overrun",    "overflow", "jabber",    "fragment", "out_of_buffer",
                         "flow_control", "pause_ctrl", "xon",      "xoff",      "_good",    "restart"});
}

// Not "rx_64_bytes" or "tx_65_to_127_octets", which count packets of a size.
inline bool counts_bytes(const std::string& name) {
  return mentions(name, {"bytes", "octets"}) &&
         !mentions(name, {"packet", "pkt", "frame", "size", "_to_", "64",     "65",    "127",
                          "128",    "255", "256",   "511",  "512",  "1023",   "1024",  "151",
                          "152",    "204", "409",   "819",  "921",  "kbytes", "mbytes"});
}

}  // namespace hwtap::engine

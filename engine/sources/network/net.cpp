// /proc/net/dev: the interfaces of the engine's network namespace. Fields are named as in sysfs.
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>

#include "engine/probe/text_table.hpp"
#include "engine/sources/network/link_watch.hpp"

namespace hwtap::engine {
namespace {

// The kernel prints 64 bits, but some drivers keep 32.
constexpr std::array<DeviceColumn, 16> kNetColumns{{
    {"rx_bytes", "Bytes received", "bytes", 1, shm::kHeadline, kMayWrap32, Role::bytes_received},
    {"rx_packets", "Packets received", "", 1, 0, kMayWrap32, Role::packets_received},
    {"rx_errors", "Bad packets received", "", 1, shm::kDisturbance, kMayWrap32, Role::link_errors},
    {"rx_dropped", "Packets received and dropped, or missed by the card", "", 1, shm::kDisturbance,
     kMayWrap32, Role::drops},
    {"rx_fifo_errors", "Overruns of the receive queue", "", 1, 0, kMayWrap32},
    {"rx_frame_errors", "Length, overrun, checksum and alignment errors", "", 1, 0, kMayWrap32},
    {"rx_compressed", "Compressed packets received", "", 1, 0, kMayWrap32},
    {"multicast", "Multicast packets received", "", 1, 0, kMayWrap32},
    {"tx_bytes", "Bytes sent", "bytes", 1, shm::kHeadline, kMayWrap32, Role::bytes_sent},
    {"tx_packets", "Packets sent", "", 1, 0, kMayWrap32, Role::packets_sent},
    {"tx_errors", "Packets that could not be sent", "", 1, shm::kDisturbance, kMayWrap32, Role::link_errors},
    {"tx_dropped", "Packets dropped on their way out", "", 1, shm::kDisturbance, kMayWrap32, Role::drops},
    {"tx_fifo_errors", "Underruns of the send queue", "", 1, 0, kMayWrap32},
    {"collisions", "Collisions while sending", "", 1, 0, kMayWrap32},
    {"tx_carrier_errors", "Carrier, abort, window and heartbeat errors", "", 1, 0, kMayWrap32},
    {"tx_compressed", "Compressed packets sent", "", 1, 0, kMayWrap32},
}};

// A driver may add a few seconds' traffic at once, when it next asks the card.
constexpr double kSpeedMargin = 1.5;
constexpr double kShortestFrameBytes = 60;
// The host can drop packets faster than a slow link would have carried them.
constexpr double kMostDropsInSoftware = 1e8;

Wrap wrap_on(const NetLink& link, const Field& field) {
  if (link.counts_in_software && sizeof(long) == sizeof(std::uint64_t)) return {};
  const double most_bytes = kSpeedMargin * static_cast<double>(link.megabits) * 1e6 / 8;
  if (field.metric.unit == "bytes") return field.wrap.at_most(most_bytes);
  const double most_frames = most_bytes / kShortestFrameBytes;
  const bool crossed_the_link =
      field.metric.role == Role::packets_received || field.metric.role == Role::packets_sent;
  return field.wrap.at_most(crossed_the_link || link.megabits == 0 ? most_frames
                                                                   : most_frames + kMostDropsInSoftware);
}

class NetTable : public TextTable {
 public:
  NetTable(const Path& path, const DiscoveryContext& context)
      : TextTable(path),
        filter_(context.filter()),
        socket_(context.root.live() ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1),
        links_(context.root) {}

  void sample(MetricSink& sink) override {
    if (links_.take_change()) [[unlikely]]
      check_revisions();
    TextTable::sample(sink);
  }

 private:
  // Old kernels allow a colon in a name, and leave no space after the last one.
  std::string_view key_of(std::string_view line) const override {
    const std::size_t colon = line.rfind(':');
    const std::string_view name = trim(line.substr(0, colon));
    return colon == std::string_view::npos || count_words(name) != 1 ? std::string_view() : name;
  }

  void see_keys(std::span<const std::string_view> keys) override {
    std::set<std::string> sampled(keys.begin(), keys.end());
    std::erase_if(sampled, [&](const std::string& name) { return !filter_.wants({name}); });
    // A read can miss a row while interfaces come and go. The interface stays known, or a deeper one would
    // take its place in the totals.
    for (const auto& [name, link] : known_) {
      if (!sampled.contains(name) && identity_of(name, "") != 0) sampled.insert(name);
    }
    known_ = links_.follow(sampled);
    outermost_ = NetLink::kLoopback - 1;
    for (const auto& [name, link] : known_) outermost_ = std::min(outermost_, link.depth);
  }

  std::uint64_t revision_of(const std::string& key) override {
    const auto found = known_.find(key);
    if (found == known_.end()) return 0;
    const NetLink& link = found->second;
    return link.megabits << 2 | (link.counts_in_software ? 2U : 0U) | (link.depth > outermost_ ? 1U : 0U);
  }

  std::optional<RowPlan> plan_row(const std::string& key, std::string_view /*numbers*/) override {
    const auto found = known_.find(key);
    if (found == known_.end()) return RowPlan{};
    const NetLink& link = found->second;
    RowPlan plan = plan_device_row(
        "net", {.kind = DeviceKind::interface, .name = key, .is_repeated = link.depth > outermost_},
        kNetColumns);
    for (Field& field : plan.fields) field.wrap = wrap_on(link, field);
    plan.suffix = "";
    return plan;
  }

  std::uint64_t identity_of(const std::string& key, std::string_view /*lead*/) override {
    ifreq request{};
    key.copy(request.ifr_name, IFNAMSIZ - 1);
    return socket_ && ioctl(socket_.get(), SIOCGIFINDEX, &request) == 0 ? request.ifr_ifindex : 0;
  }

  Filter filter_;
  Descriptor socket_;
  LinkWatch links_;
  NetLinks known_;     // the interfaces that are sampled
  int outermost_ = 0;  // their least depth; totals count only the interfaces at this depth
};

}  // namespace

void discover_net(DiscoveryContext& context) { plan_table<NetTable>(context, "net", "proc/net/dev"); }

}  // namespace hwtap::engine

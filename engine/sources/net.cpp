// /proc/net/dev: the interfaces of the engine's network namespace. Fields are named as in sysfs.
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "engine/sources/rows.hpp"

namespace hwtap::engine {
namespace {

// The kernel prints 64 bits, but some drivers keep 32.
constexpr std::array<Column, 16> kNetColumns{{
    {"rx_bytes", "Bytes received", "bytes", 1, shm::kHeadline, kMayWrap32},
    {"rx_packets", "Packets received", "", 1, 0, kMayWrap32},
    {"rx_errors", "Bad packets received", "", 1, shm::kDisturbance, kMayWrap32},
    {"rx_dropped", "Packets received and dropped, or missed by the card", "", 1, shm::kDisturbance,
     kMayWrap32},
    {"rx_fifo_errors", "Overruns of the receive queue", "", 1, 0, kMayWrap32},
    {"rx_frame_errors", "Length, overrun, checksum and alignment errors", "", 1, 0, kMayWrap32},
    {"rx_compressed", "Compressed packets received", "", 1, 0, kMayWrap32},
    {"multicast", "Multicast packets received", "", 1, 0, kMayWrap32},
    {"tx_bytes", "Bytes sent", "bytes", 1, shm::kHeadline, kMayWrap32},
    {"tx_packets", "Packets sent", "", 1, 0, kMayWrap32},
    {"tx_errors", "Packets that could not be sent", "", 1, shm::kDisturbance, kMayWrap32},
    {"tx_dropped", "Packets dropped on their way out", "", 1, shm::kDisturbance, kMayWrap32},
    {"tx_fifo_errors", "Underruns of the send queue", "", 1, 0, kMayWrap32},
    {"collisions", "Collisions while sending", "", 1, 0, kMayWrap32},
    {"tx_carrier_errors", "Carrier, abort, window and heartbeat errors", "", 1, 0, kMayWrap32},
    {"tx_compressed", "Compressed packets sent", "", 1, 0, kMayWrap32},
}};

class NetTable : public Table {
 public:
  NetTable(const Path& path, const Survey& survey)
      : Table(path),
        filter_(survey.filter()),
        socket_(survey.root.live() ? socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0) : -1) {}

 private:
  // Old kernels allow a colon in a name, and leave no space after the last one.
  std::string_view key_of(std::string_view line) const override {
    const std::size_t colon = line.rfind(':');
    return colon == std::string_view::npos ? std::string_view() : trim(line.substr(0, colon));
  }

  std::optional<RowPlan> plan_row(const std::string& key, std::string_view /*numbers*/) override {
    if (!filter_.wants({key})) return RowPlan{};
    RowPlan plan = plan_device("net", key, kNetColumns, true);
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
};

}  // namespace

void discover_net(Survey& survey) { plan_table<NetTable>(survey, "net", "proc/net/dev"); }

}  // namespace hwtap::engine

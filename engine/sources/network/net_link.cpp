#include "engine/sources/network/net_link.hpp"

#include <fnmatch.h>
#include <net/if.h>
#include <net/if_arp.h>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>

#include "engine/decode/numbers.hpp"

namespace hwtap::engine {
namespace {

constexpr int kMostLinkLevels = 8;  // the kernel's MAX_NEST_DEV

// A hypervisor's devices have no wire, whatever speed they report.
constexpr std::array kParavirtualDrivers{"virtio_net", "vmxnet3", "hv_netvsc", "vif", "xen*", "ibmveth"};

// Virtual functions, partitions of a port, and USB links report a nominal speed or a share, and pass it.
constexpr std::array kNominalSpeedDrivers{
    "*vf",   "ena",    "gve",   "gvnic",      "mana",   "ibmvnic",        "qeth",
    "bnx2x", "be2net", "cdc_*", "rndis_host", "ipheth", "thunderbolt-net"};

// The names that the kernel and the usual tools give.
constexpr std::array kContainerNames{"eth[0-9]*", "net[0-9]*"};
constexpr std::array kPeerNames{"veth*", "cali*", "lxc*"};
constexpr std::array kTunnelNames{"tun*",     "tap*",       "vnet*",   "wg*",   "ifb*",   "dummy*",
                                  "sit*",     "gre*",       "ip6*",    "ppp*",  "vxlan*", "genev*",
                                  "flannel*", "tailscale*", "cilium*", "kube-*"};
constexpr std::array kBondNames{"bond*", "team*"};
constexpr std::array kBridgeNames{"br*",     "virbr*",  "vmbr*", "lxcbr*", "lxdbr*",
                                  "docker*", "podman*", "cni*",  "ovs*"};
constexpr std::array kVlanNames{"*.*", "*:*", "vlan*", "macvlan*", "macvtap*", "ipvl*"};

bool fits_any(std::span<const char* const> globs, const std::string& name) {
  return std::ranges::any_of(globs, [&](const char* glob) { return fnmatch(glob, name.c_str(), 0) == 0; });
}

int depth_by_name(const std::string& name) {
  if (name == "lo") return NetLink::kLoopback;
  // An IPoIB child, such as ib0.8001, has queues of its own, and its parent does not count their traffic.
  if (name.starts_with("ib")) return NetLink::kPort;
  if (fits_any(kVlanNames, name)) return NetLink::kStacked + 2;
  if (fits_any(kBridgeNames, name)) return NetLink::kStacked + 1;
  if (fits_any(kBondNames, name)) return NetLink::kStacked;
  if (fits_any(kTunnelNames, name)) return NetLink::kTunnel;
  return fits_any(kPeerNames, name) ? NetLink::kPeered : NetLink::kPort;
}

// The number in a sysfs file, or 0 if there is none.
std::uint64_t link_number(const Path& file) { return parse_number(text_of(file)).raw; }

int levels_below(Path home) {
  int levels = 0;
  for (; levels < kMostLinkLevels; ++levels) {
    const std::vector<Path> lower = list(home, "lower_*");
    if (lower.empty()) break;
    home = lower.front();
  }
  return levels;
}

// An emulated e1000 reports the real one's speed, and carries several times as much.
bool runs_under_a_hypervisor() {
#if defined(__x86_64__)
  static const bool kIsGuest = [] {
    std::array<unsigned, 4> words{};
    return __get_cpuid(1, words.data(), &words[1], &words[2], &words[3]) != 0 && (words[2] >> 31) != 0;
  }();
  return kIsGuest;
#else
  return false;
#endif
}

int depth_of_hardware(const Path& home) {
  // Hyper-V's and virtio's synthetic devices take a virtual function as a slave, and add its counts to
  // theirs.
  if (present(home / "master/device")) return NetLink::kStacked;
  // The ports of a switch chip lie on the one that leads to the host, and are not its master.
  const auto is_no_slave = [&](const Path& lower) { return resolve(lower / "master") != resolve(home); };
  return std::ranges::any_of(list(home, "lower_*"), is_no_slave) ? NetLink::kStacked : NetLink::kPort;
}

NetLink inspect_hardware(const Root& root, const Path& home) {
  const std::string driver = resolve(home / "device/driver").filename();
  const bool paravirtual = fits_any(kParavirtualDrivers, driver);
  // Traffic between the functions of one card never reaches the wire.
  const bool switches_inside = present(home / "device/physfn") || present(home / "device/virtfn0") ||
                               link_number(home / "type") == ARPHRD_INFINIBAND;
  return {.depth = depth_of_hardware(home),
          .counts_in_software = paravirtual,
          .keeps_to_its_speed = !paravirtual && !switches_inside && !fits_any(kNominalSpeedDrivers, driver) &&
                                !(root.has_sysfs() && runs_under_a_hypervisor())};
}

int depth_of_software(const Path& home, const std::string& name) {
  if (link_number(home / "type") == ARPHRD_LOOPBACK) return NetLink::kLoopback;
  if (const int levels = levels_below(home); levels > 0) return NetLink::kStacked + levels - 1;
  // A veth names its peer here, and a macvlan its parent, even in another namespace.
  const std::uint64_t peer = link_number(home / "iflink");
  // Only the name tells a container's end of a pair from the host's.
  const bool leads_out = fits_any(kContainerNames, name) && depth_by_name(name) == NetLink::kPort;
  if (peer == 0 || peer == link_number(home / "ifindex"))
    return leads_out ? NetLink::kPeered : std::max(depth_by_name(name), NetLink::kTunnel);
  if (leads_out) return NetLink::kPort;
  return present(home / "master") ? NetLink::kBridgedPeer : NetLink::kPeered;
}

}  // namespace

NetLink inspect_link(const Root& root, const std::string& name) {
  const Path home = root / "sys/class/net" / name;
  const unsigned index = root.live() ? if_nametoindex(name.c_str()) : 0;
  // An interface that has just gone must not displace the others from a total.
  if (root.live() && index == 0 && errno == ENODEV) return {.depth = NetLink::kLoopback};
  // After unshare(1), sysfs still shows the interfaces of the namespace that mounted it.
  const bool is_ours = name.find('/') == std::string::npos && present(home) &&
                       (index == 0 || link_number(home / "ifindex") == index);
  if (!is_ours) return {.depth = depth_by_name(name)};
  const std::string place = resolve(home).lexically_relative(root / "sys");
  const bool is_virtual = place.starts_with("devices/virtual/");
  if (present(home / "device") || (place.starts_with("devices/") && !is_virtual))
    return inspect_hardware(root, home);
  // A copy of sysfs may have lost its links, and kept a port's speed.
  const int depth = depth_of_software(home, name);
  return {.depth = depth,
          .counts_in_software = is_virtual,
          .keeps_to_its_speed =
              !is_virtual && depth < NetLink::kStacked && depth_by_name(name) == NetLink::kPort};
}

std::uint64_t read_megabits(const Root& root, const std::string& name) {
  // Drivers that do not know the speed have printed -1 in 16 and in 32 bits.
  const std::uint64_t megabits = link_number(root / "sys/class/net" / name / "speed");
  return megabits == UINT16_MAX || megabits >= INT32_MAX ? 0 : megabits;
}

}  // namespace hwtap::engine

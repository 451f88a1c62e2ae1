// The GPUs, NICs and FPGAs on the PCI bus. Only what the kernel has cached is read, so no device is woken.
#include <map>

#include "base/device_ids.hpp"
#include "engine/decode/cpu_list.hpp"
#include "engine/hardware/parts.hpp"

namespace hwtap::engine {
namespace {

constexpr std::int64_t kAmd = 0x1002, kNvidia = 0x10de, kIntel = 0x8086, kXilinx = 0x10ee;

// Returns "gpu", "nic" or "fpga". Empty for any other device, such as the display of a server's management
// controller.
std::string kind_of(const Path& device) {
  const auto whole_class = number_or_unknown(text_of(device / "class"));
  const auto base = whole_class >> 16;
  constexpr std::int64_t kNetwork = 0x02, kDisplay = 0x03, kAccelerator = 0x12, kInfiniBand = 0x0c06;
  if (base == kNetwork || whole_class >> 8 == kInfiniBand) return "nic";
  if (present(device / "user_pf")) return "fpga";
  if (base != kDisplay && base != kAccelerator) return "";
  const auto vendor = number_or_unknown(text_of(device / "vendor"));
  if (vendor == kXilinx) return present(device / "mgmt_pf") ? "" : "fpga";
  return vendor == kAmd || vendor == kNvidia || (vendor == kIntel && base == kDisplay) ? "gpu" : "";
}

// The names of the device's interfaces, RDMA devices and DRM cards.
std::string kernel_names_of(const Path& device) {
  std::vector<Path> classes{device / "net", device / "infiniband", device / "drm"};
  for (const Path& virtio : list(device, "virtio*")) classes.push_back(virtio / "net");
  std::vector<std::string> names;
  for (const Path& directory : classes) {
    for (const Path& name : list(directory, directory.filename() == "drm" ? "card*" : "*"))
      names.push_back(name.filename());
  }
  return join(names, " ");
}

// Where firmware names no node, the CPUs that are local to the device may still all be on one node.
std::int64_t node_of(const Path& device, const shm::Hardware& hardware) {
  if (const auto named = number_or_unknown(text_of(device / "numa_node")); named != shm::kUnknown)
    return named;
  const std::set<unsigned> local = parse_cpu_mask(text_of(device / "local_cpus"));
  std::set<std::int64_t> nodes;
  for (const shm::Hardware::Cpu& cpu : hardware.cpus) {
    if (hardware.nnodes == 1 || local.contains(static_cast<unsigned>(cpu.cpu))) nodes.insert(cpu.node);
  }
  return nodes.size() == 1 ? *nodes.begin() : shm::kUnknown;
}

}  // namespace

void list_devices(const Root& root, shm::Hardware& hardware) {
  std::map<std::string, std::pair<std::string, Path>> found;
  const Path bus = root / "sys/bus/pci/devices";
  for (const Path& device : list(bus, "*")) {
    if (const std::string kind = kind_of(device); !kind.empty()) found[device.filename()] = {kind, device};
  }
  // A partial tree may show a GPU in only one of these places.
  for (const Path& gpu : list(root / "proc/driver/nvidia/gpus", "*")) {
    found.try_emplace(gpu.filename(), "gpu", bus / gpu.filename());
  }
  for (const Path& card : list(root / "sys/class/drm", "card*")) {
    const std::string uevent = text_of(card / "device/uevent");
    const auto address = pci_address(uevent_value(uevent, "PCI_SLOT_NAME"));
    if (address && uevent_value(uevent, "DRIVER") == "amdgpu")
      found.try_emplace(*address, "gpu", card / "device");
  }
  for (const auto& [address, what] : found) {
    hardware.devices.push_back(
        {what.first, address, kernel_names_of(what.second), node_of(what.second, hardware)});
  }
}

}  // namespace hwtap::engine

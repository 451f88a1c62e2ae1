// Keeps NVML open, and opens it again when the driver or its set of GPUs has changed.
#include <algorithm>

#include "engine/sources/gpu/nvidia/groups.hpp"
#include "engine/sources/gpu/nvidia/pcie_bytes.hpp"

namespace hwtap::engine {
namespace {

constexpr unsigned kMostGpus = 256;

struct Session {
  std::shared_ptr<const Nvml> nvml;
  std::string bound;  // the fingerprint of the driver's devices when it was opened
  std::uint64_t serial = 0;
  std::vector<unsigned> link_generations;  // by the GPU's index
};

bool all_sleep(const std::vector<Path>& devices) {
  return !devices.empty() && std::ranges::all_of(devices, [](const Path& device) {
    return is_asleep(text_of(device / "power/runtime_status"));
  });
}

}  // namespace

void discover_nvidia(DiscoveryContext& context) {
  Session& session = context.keep<Session>();
  const std::vector<Path> devices = list(context.root / "sys/bus/pci/drivers/nvidia", "*:*:*");
  std::string bound;
  for (const Path& device : devices) bound += context.fingerprint(device);
  if (!session.nvml) {
    context.absence = "every NVIDIA GPU is asleep, and NVML would wake it";
    if (all_sleep(devices)) return;
    session = {std::make_shared<const Nvml>(), bound, session.serial + 1};
  }
  unsigned count = 0;
  const Nvml::Status status = session.nvml->count(count);
  context.absence =
      status == Nvml::Status::ok ? "NVML finds no GPU" : "NVML: " + session.nvml->explain(status);
  // NVML counts its users, and looks for GPUs again only after the last has gone. With no plan, the probes
  // end.
  if (status != Nvml::Status::ok || count == 0 || bound != session.bound) return session.nvml.reset();
  context.absence = "include and exclude allow no GPU";
  count = std::min(count, kMostGpus);
  if (session.link_generations.size() != count)
    session.link_generations = nvidia::link_generations(session.nvml, count);
  for (unsigned index = 0; index < count; ++index) {
    const nvidia::Gpu gpu{session.nvml, index, "nvidia." + std::to_string(index), context.filter(),
                          context.root / "sys/bus/pci/devices"};
    for (Plan& plan : nvidia::plan_groups(gpu, session.link_generations[index])) {
      plan.fingerprint = std::to_string(session.serial);
      context.plans.push_back(std::move(plan));
    }
  }
}

}  // namespace hwtap::engine

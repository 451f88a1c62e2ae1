// Which GPUs a rank has.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

namespace hwtap::mpi {

struct Gpu {
  std::string uuid;  // as bare_uuid() gives it, or empty if it is not known
  std::string pci;

  bool is_among(const std::vector<Gpu>& gpus) const {
    return std::ranges::any_of(gpus, [this](const Gpu& other) {
      return uuid.empty() || other.uuid.empty() ? pci == other.pci : uuid == other.uuid;
    });
  }
};
using Gpus = std::vector<Gpu>;

// The GPUs that this process's cgroup lets it see, in the order that its runtime numbers them. Both return
// nothing if the driver does not say.
std::optional<Gpus> nvidia_gpus_seen();
std::optional<Gpus> amd_gpus_seen(const std::string& topology = "/sys/class/kfd/kfd/topology/nodes");

// The GPUs that a variable such as CUDA_VISIBLE_DEVICES chooses. Each item of its list is a number or the
// start of a UUID, and the list ends at the first item that names no GPU.
Gpus chosen_by(const char* variable_text, const Gpus& seen);

// The AMD GPUs that this process's environment leaves to a HIP program.
Gpus chosen_by_hip(const Gpus& seen);

// The rank's GPUs of both vendors. Where a driver does not say, the rank is taken to see the engine's GPUs.
Gpus own_gpus(const Gpus& engines_nvidia, const Gpus& engines_amd);

}  // namespace hwtap::mpi

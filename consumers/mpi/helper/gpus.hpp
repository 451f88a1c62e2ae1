// Which GPUs a rank has.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace hwtap::mpi {

struct Gpu {
  std::string uuid;  // bare; it may be empty
  std::string pci;

  bool is(const Gpu& other) const {
    return uuid.empty() || other.uuid.empty() ? pci == other.pci : uuid == other.uuid;
  }
};
using Gpus = std::vector<Gpu>;

// Those that this process's cgroup lets it see, as its runtime numbers them. Nothing if the driver does not
// say.
std::optional<Gpus> nvidia_gpus_seen();
std::optional<Gpus> amd_gpus_seen(const std::string& topology = "/sys/class/kfd/kfd/topology/nodes");

// As CUDA_VISIBLE_DEVICES and its like choose: by number or by the start of a UUID, up to the first that is
// neither.
Gpus chosen_by(const char* variable_text, const Gpus& seen);

// The AMD GPUs that this process's environment leaves to a HIP program.
Gpus chosen_by_hip(const Gpus& seen);

// The rank's own, of both vendors. Where a driver does not say, it sees those that the engine does.
Gpus own_gpus(const Gpus& engines_nvidia, const Gpus& engines_amd);

}  // namespace hwtap::mpi

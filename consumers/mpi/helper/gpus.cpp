#include "consumers/mpi/helper/gpus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <map>
#include <sstream>
#include <thread>

#include "base/device_ids.hpp"
#include "base/text.hpp"
#include "nvml/library.hpp"

namespace hwtap::mpi {
namespace {

std::optional<Gpus> ask_nvml() {
  try {
    const Nvml library;
    unsigned count = 0;
    if (library.count(count) != Nvml::Status::ok) return std::nullopt;
    Gpus gpus;
    for (unsigned i = 0; i < count; ++i) {
      Nvml::Device device = nullptr;
      if (Nvml::About about; library.open(i, device, about) == Nvml::Status::ok && !about.uuid.empty())
        gpus.push_back({bare_uuid(about.uuid), about.pci});
    }
    return gpus;
  } catch (const std::runtime_error&) {
    return std::nullopt;  // there is no driver, or it does not start
  }
}

const char* first_set(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const char* text = secure_getenv(name)) return text;
  }
  return nullptr;
}

}  // namespace

std::optional<Gpus> nvidia_gpus_seen() {
  // A driver that is stuck must not hold up the job.
  std::packaged_task<std::optional<Gpus>()> task(ask_nvml);
  auto answer = task.get_future();
  std::thread(std::move(task)).detach();
  return answer.wait_for(std::chrono::seconds(8)) == std::future_status::ready ? answer.get() : std::nullopt;
}

// The properties of a GPU that the cgroup forbids cannot be read.
std::optional<Gpus> amd_gpus_seen(const std::string& topology) {
  if (!std::filesystem::exists(topology)) return std::nullopt;
  Gpus gpus;
  for (int node = 0; std::filesystem::exists(fmt::format("{}/{}", topology, node)); ++node) {
    std::ifstream file(fmt::format("{}/{}/properties", topology, node));
    std::map<std::string, std::uint64_t> properties;
    for (std::string key; file >> key && file >> properties[key];) continue;
    if (properties["simd_count"] == 0) continue;
    // A partition has its number in place of the function.
    const std::uint64_t location = properties["location_id"];
    gpus.push_back({properties["unique_id"] == 0 ? "" : fmt::format("{:016x}", properties["unique_id"]),
                    fmt::format("{:04x}:{:02x}:{:02x}.0", properties["domain"], location >> 8 & 0xff,
                                location >> 3 & 0x1f)});
  }
  return gpus;
}

Gpus chosen_by(const char* variable_text, const Gpus& seen) {
  // A MIG instance's UUID does not say which GPU it is part of.
  if (variable_text == nullptr || std::string_view(variable_text).starts_with("MIG-")) return seen;
  Gpus chosen;
  std::istringstream items(variable_text);
  for (std::string item; std::getline(items, item, ',');) {
    item = trim(item);
    const bool is_number = !item.empty() && item.size() < 4 && std::ranges::all_of(item, is_digit);
    const auto gpu = is_number ? seen.begin() + std::min<std::ptrdiff_t>(std::stoi(item), std::ssize(seen))
                               : std::ranges::find_if(seen, [&](const Gpu& one) {
                                   return item.starts_with("GPU-") && one.uuid.starts_with(bare_uuid(item));
                                 });
    if (gpu == seen.end()) break;
    chosen.push_back(*gpu);
  }
  return chosen;
}

// HIP runs on top of ROCr, and numbers the GPUs that ROCr shows it. Only OpenCL heeds GPU_DEVICE_ORDINAL.
Gpus chosen_by_hip(const Gpus& seen) {
  return chosen_by(first_set({"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}),
                   chosen_by(first_set({"ROCR_VISIBLE_DEVICES"}), seen));
}

Gpus own_gpus(const Gpus& engines_nvidia, const Gpus& engines_amd) {
  Gpus own = chosen_by(first_set({"CUDA_VISIBLE_DEVICES"}), nvidia_gpus_seen().value_or(engines_nvidia));
  for (Gpu gpu : chosen_by_hip(amd_gpus_seen().value_or(engines_amd))) {
    // Partitions have ids of their own, and the address is the whole GPU's.
    gpu.uuid.clear();
    own.push_back(gpu);
  }
  return own;
}

}  // namespace hwtap::mpi

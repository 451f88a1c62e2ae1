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
#include "base/nvml_abi.hpp"
#include "base/text.hpp"

namespace hwtap::mpi {
namespace {

std::optional<Gpus> ask_nvml() {
  void* library = dlopen(nvml::kLibraryName, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return std::nullopt;
  const auto has = nvml::Functions::in(library);
  const auto works = [](auto function, auto... arguments) {
    return nvml::call(function, arguments...) == nvml::Status::ok;
  };
  unsigned count = 0;
  if (!works(has.nvmlInit_v2) || !works(has.nvmlDeviceGetCount_v2, &count)) return std::nullopt;
  Gpus gpus;
  for (unsigned i = 0; i < count; ++i) {
    nvml::Device device = nullptr;
    nvml::Text uuid{};
    nvml::PciInfo pci{};
    if (works(has.nvmlDeviceGetHandleByIndex_v2, i, &device) &&
        works(has.nvmlDeviceGetUUID, device, uuid.data(), nvml::kTextBytes) &&
        works(nvml::newer_or(has.nvmlDeviceGetPciInfo_v3, has.nvmlDeviceGetPciInfo_v2), device, &pci)) {
      uuid.back() = pci.id.back() = pci.legacy_id.back() = '\0';
      gpus.push_back({bare_uuid(uuid.data()),
                      pci_address(pci.id.data()).value_or(pci_address(pci.legacy_id.data()).value_or(""))});
    }
  }
  works(has.nvmlShutdown);
  return gpus;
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
  // An instance does not say which GPU it is part of.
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

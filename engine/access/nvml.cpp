#include "engine/access/nvml.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <stdexcept>

#include "shm/support/device_ids.hpp"

namespace hwtap::engine {

enum class Nvml::Function : std::size_t {
  init,
  shutdown,
  error_string,
  count,
  handle,
  pci,
  uuid,
  name,
  clock,
  max_clock,
  link_gen,
  link_width,
  max_link_gen,
  max_link_width,
  reasons,
  power,
  limit,
  default_limit,
  energy,
  temperature,
  fan,
  utilization,
  memory,
  memory_v2,
  ecc,
  fields,
};

namespace {

// In the order of Function. The second name, if there is one, is that of older drivers.
constexpr auto kNames = std::to_array<std::array<const char*, 2>>({
    {"nvmlInit_v2", "nvmlInit"},
    {"nvmlShutdown"},
    {"nvmlErrorString"},
    {"nvmlDeviceGetCount_v2", "nvmlDeviceGetCount"},
    {"nvmlDeviceGetHandleByIndex_v2", "nvmlDeviceGetHandleByIndex"},
    {"nvmlDeviceGetPciInfo_v3", "nvmlDeviceGetPciInfo_v2"},
    {"nvmlDeviceGetUUID"},
    {"nvmlDeviceGetName"},
    {"nvmlDeviceGetClockInfo"},
    {"nvmlDeviceGetMaxClockInfo"},
    {"nvmlDeviceGetCurrPcieLinkGeneration"},
    {"nvmlDeviceGetCurrPcieLinkWidth"},
    {"nvmlDeviceGetMaxPcieLinkGeneration"},
    {"nvmlDeviceGetMaxPcieLinkWidth"},
    {"nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons"},
    {"nvmlDeviceGetPowerUsage"},
    {"nvmlDeviceGetEnforcedPowerLimit", "nvmlDeviceGetPowerManagementLimit"},
    {"nvmlDeviceGetPowerManagementDefaultLimit"},
    {"nvmlDeviceGetTotalEnergyConsumption"},
    {"nvmlDeviceGetTemperature"},
    {"nvmlDeviceGetFanSpeed"},
    {"nvmlDeviceGetUtilizationRates"},
    {"nvmlDeviceGetMemoryInfo"},
    {"nvmlDeviceGetMemoryInfo_v2"},
    {"nvmlDeviceGetTotalEccErrors"},
    {"nvmlDeviceGetFieldValues"},
});

// The name without .1 is often a stub for linking.
constexpr const char* kLibrary = "libnvidia-ml.so.1";

// nvmlPciInfo_t. Its earlier version begins alike, and is shorter.
struct PciInfo {
  std::array<char, 16> legacy_id;
  std::uint32_t domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> id;
};

// nvmlMemory_v2_t, whose `used` leaves out what the driver reserves, as nvidia-smi does.
struct Memory {
  std::uint32_t version = sizeof(Memory) | 2U << 24;
  std::uint64_t total = 0, reserved = 0, free = 0, used = 0;
};
static_assert(sizeof(PciInfo) == 68 && sizeof(Memory) == 40);

using Text = std::array<char, 96>;

template <std::size_t kSize>
std::string text_in(const std::array<char, kSize>& text) {
  return {text.begin(), std::ranges::find(text, '\0')};
}

}  // namespace

template <class... Arguments>
Nvml::Status Nvml::call(Function function, Arguments... arguments) const noexcept {
  void* address = functions_[static_cast<std::size_t>(function)];
  if (address == nullptr) return Status::function_not_found;
  return reinterpret_cast<Status (*)(Arguments...)>(address)(arguments...);
}

Nvml::Nvml() : library_(dlopen(kLibrary, RTLD_NOW | RTLD_LOCAL)) {
  static_assert(kNames.size() == kFunctions && static_cast<std::size_t>(Function::fields) + 1 == kFunctions);
  if (library_ == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread
    throw std::runtime_error(std::string("NVIDIA's driver is not installed: ") + dlerror());
  }
  for (std::size_t i = 0; i < kFunctions; ++i) {
    for (const char* name : kNames.at(i)) {
      if (name != nullptr && functions_.at(i) == nullptr) functions_.at(i) = dlsym(library_, name);
    }
  }
  if (const Status status = call(Function::init); status != Status::ok) {
    const std::string message = "NVML does not start: " + explain(status);
    // So that the next try loads a library that has been upgraded.
    dlclose(library_);
    throw std::runtime_error(message);
  }
}

Nvml::~Nvml() {
  call(Function::shutdown);
  dlclose(library_);
}

std::string Nvml::explain(Status status) const {
  if (status == Status::driver_not_loaded) return "the nvidia module is not loaded";
  if (status == Status::version_mismatch)
    return "the library and the kernel's module differ; reload the module, or reboot";
  const auto describe =
      reinterpret_cast<const char* (*)(Status)>(functions_[static_cast<std::size_t>(Function::error_string)]);
  const char* text = describe == nullptr ? nullptr : describe(status);
  return text != nullptr ? text : "error " + std::to_string(static_cast<int>(status));
}

Nvml::Status Nvml::count(unsigned& devices) const noexcept { return call(Function::count, &devices); }

Nvml::Status Nvml::open(unsigned index, Device& device, About& about) const {
  if (const Status status = call(Function::handle, index, &device); status != Status::ok) return status;
  PciInfo pci{};
  Text uuid{};
  Text name{};
  const auto room = static_cast<unsigned>(uuid.size());
  call(Function::name, device, name.data(), room);
  for (const Status status :
       {call(Function::pci, device, &pci), call(Function::uuid, device, uuid.data(), room)}) {
    const bool for_good = status == Status::not_supported || status == Status::function_not_found;
    if (status != Status::ok && !for_good) return status;
  }
  about = {pci_address(text_in(pci.id)).value_or(pci_address(text_in(pci.legacy_id)).value_or("")),
           text_in(uuid), text_in(name)};
  return Status::ok;
}

Nvml::Status Nvml::read(Device device, Query query, std::uint64_t& value) const noexcept {
  constexpr int kSmClock = 1, kMemoryClock = 2, kGpuSensor = 0, kSinceDriverLoad = 0;
  const auto narrow = [&](Function function, auto... selector) {
    std::array<std::uint32_t, 2> answer{};
    const Status status = call(function, device, selector..., answer.data());
    value = answer[query == Query::memory_utilization ? 1 : 0];
    if (value == UINT32_MAX) value = UINT64_MAX;
    return status;
  };
  switch (query) {
    case Query::sm_clock:
      return narrow(Function::clock, kSmClock);
    case Query::memory_clock:
      return narrow(Function::clock, kMemoryClock);
    case Query::sm_clock_max:
      return narrow(Function::max_clock, kSmClock);
    case Query::link_gen:
      return narrow(Function::link_gen);
    case Query::link_width:
      return narrow(Function::link_width);
    case Query::link_gen_max:
      return narrow(Function::max_link_gen);
    case Query::link_width_max:
      return narrow(Function::max_link_width);
    case Query::throttle_reasons:
      return call(Function::reasons, device, &value);
    case Query::power_usage:
      return narrow(Function::power);
    case Query::power_limit:
      return narrow(Function::limit);
    case Query::power_limit_default:
      return narrow(Function::default_limit);
    case Query::energy:
      return call(Function::energy, device, &value);
    case Query::temperature:
      return narrow(Function::temperature, kGpuSensor);
    case Query::fan_speed:
      return narrow(Function::fan);
    case Query::utilization:
    case Query::memory_utilization:
      return narrow(Function::utilization);
    case Query::ecc_corrected:
      return call(Function::ecc, device, 0, kSinceDriverLoad, &value);
    case Query::ecc_uncorrected:
      return call(Function::ecc, device, 1, kSinceDriverLoad, &value);
    case Query::memory_used:
    case Query::memory_total:
      break;
  }
  Memory memory;
  Status status = call(Function::memory_v2, device, &memory);
  if (status == Status::function_not_found) {
    std::array<std::uint64_t, 3> total_free_used{};
    status = call(Function::memory, device, total_free_used.data());
    memory = {.total = total_free_used[0], .used = total_free_used[2]};
  }
  value = query == Query::memory_used ? memory.used : memory.total;
  return status;
}

void Nvml::read(Device device, std::span<FieldValue> values) const noexcept {
  if (values.empty()) return;
  for (FieldValue& value : values) value.status = Status::not_supported;
  const Status status = call(Function::fields, device, static_cast<int>(values.size()), values.data());
  if (status == Status::ok) return;
  for (FieldValue& value : values) value.status = status;
}

// All ones, like a negative number, is none.
std::uint64_t Nvml::FieldValue::number() const noexcept {
  enum { kDouble, kUnsigned, kLong, kLongLong, kSignedLongLong, kSigned, kShort };
  const auto narrow = static_cast<std::uint32_t>(value);
  switch (type) {
    case kDouble: {
      const auto real = std::bit_cast<double>(value);
      return real >= 0 && real < 0x1p63 ? static_cast<std::uint64_t>(std::llround(real)) : UINT64_MAX;
    }
    case kUnsigned:
      return narrow == UINT32_MAX ? UINT64_MAX : narrow;
    case kLong:
    case kLongLong:
      return value;
    case kSignedLongLong:
      return value > INT64_MAX ? UINT64_MAX : value;
    case kSigned:
      return narrow > INT32_MAX ? UINT64_MAX : narrow;
    case kShort:
      return static_cast<std::uint16_t>(value);
    default:
      return UINT64_MAX;
  }
}

}  // namespace hwtap::engine

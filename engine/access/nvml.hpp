// NVIDIA's management library, loaded at run time. It only reads. Any call may hang, and any thread may make
// one.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/nvml_abi.hpp"

namespace hwtap::engine {

class Nvml {
 public:
  using Device = nvml::Device;
  using Status = nvml::Status;
  using FieldValue = nvml::FieldValue;

  enum class Query {
    sm_clock,
    memory_clock,
    sm_clock_max,  // in megahertz
    link_gen,
    link_width,
    link_gen_max,
    link_width_max,
    throttle_reasons,
    power_usage,
    power_limit,
    power_limit_default,  // in milliwatts
    energy,               // in millijoules
    temperature,
    fan_speed,
    utilization,
    memory_utilization,
    memory_used,
    memory_total,
    ecc_corrected,
    ecc_uncorrected,
  };

  struct About {
    std::string pci;
    std::string uuid;
    std::string name;
  };

  // Throws std::runtime_error, with the cause and the remedy.
  Nvml();
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  Status count(unsigned& devices) const noexcept;
  Status open(unsigned index, Device& device, About& about) const;

  // A negative number is in two's complement, and all ones is none.
  Status read(Device device, Query query, std::uint64_t& value) const noexcept;

  // Gives each value a status, whatever becomes of the call.
  void read(Device device, std::span<FieldValue> values) const noexcept;

  std::string explain(Status status) const;

  // Zeros if the driver does not say.
  nvml::DriverVersion driver() const noexcept { return driver_; }

 private:
  Status read_temperature(Device device, std::uint64_t& value) const noexcept;
  Status read_memory(Device device, nvml::Memory& memory) const noexcept;

  void* library_;
  nvml::Functions functions_;
  nvml::DriverVersion driver_;
};

// All ones, like a negative number, is none.
std::uint64_t number_in(const nvml::FieldValue& field) noexcept;

}  // namespace hwtap::engine

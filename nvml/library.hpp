// The one binding of NVIDIA's management library, for the engine and the MPI helper. It loads the library at
// run time, and makes only calls that read. Any call may hang, and any thread may make one.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "nvml/abi.hpp"

namespace hwtap {

class Nvml {
 public:
  using Device = nvml::Device;
  using Status = nvml::Status;
  using FieldValue = nvml::FieldValue;

  enum class Query {
    sm_clock,  // the three clocks are in megahertz
    memory_clock,
    sm_clock_max,
    link_gen,
    link_width,
    link_gen_max,
    link_width_max,
    throttle_reasons,
    power_usage,  // the three powers are in milliwatts
    power_limit,
    power_limit_default,
    energy,  // in millijoules
    temperature,
    fan_speed,
    utilization,
    memory_utilization,
    memory_used,
    memory_total,
    ecc_corrected,
    ecc_uncorrected,
  };

  // What names a GPU. A member is empty if the driver does not support asking for it.
  struct About {
    std::string pci;
    std::string uuid;
    std::string name;
  };

  // Loads and starts the library. Throws std::runtime_error, with the cause and the remedy.
  Nvml();
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;
  ~Nvml();

  Status count(unsigned& devices) const noexcept;
  Status open(unsigned index, Device& device, About& about) const;

  // A negative `value` is in two's complement. All ones means that the driver gave no number.
  Status read(Device device, Query query, std::uint64_t& value) const noexcept;

  // Reads the fields that `values` name. Each gets a status, even if the whole call fails.
  void read(Device device, std::span<FieldValue> values) const noexcept;

  std::string explain(Status status) const;

  // The driver's version, or zeros if it does not say.
  nvml::DriverVersion driver() const noexcept { return driver_; }

 private:
  Status read_temperature(Device device, std::uint64_t& value) const noexcept;
  Status read_memory(Device device, nvml::Memory& memory) const noexcept;

  void* library_;
  nvml::Functions functions_;
  nvml::DriverVersion driver_;
};

namespace nvml {

// A field's value, whatever its type. All ones if the value is negative or the driver gave none.
std::uint64_t number_in(const FieldValue& field) noexcept;

}  // namespace nvml

}  // namespace hwtap

// An AMD GPU's sensors, through the AMDGPU_INFO ioctl. Opening the node wakes the GPU, and so does each call,
// so ask only a GPU that is awake.
#pragma once

#include <cstdint>
#include <string>

#include "base/descriptor.hpp"

namespace hwtap::engine {

class AmdgpuInfo {
 public:
  enum class Sensor {
    gfx_clock,  // both clocks are in megahertz
    memory_clock,
    temperature,  // in thousandths of a degree
    load,         // in percent
    power,        // in watts
    gfx_voltage,  // in millivolts
  };

  explicit AmdgpuInfo(std::string render_node) : path_(std::move(render_node)) {}

  // Returns 0 or an errno: EINVAL for a sensor that the chip lacks.
  int read(Sensor sensor, std::uint32_t& value) noexcept;

 private:
  std::string path_;
  Descriptor file_;
};

}  // namespace hwtap::engine

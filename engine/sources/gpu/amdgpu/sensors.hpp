// Reads the few values of a GPU that has no binary table, and publishes them under the names that a table
// would give. Each comes from its text file, or else by ioctl.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "engine/access/amdgpu_info.hpp"
#include "engine/sources/gpu/amdgpu/portable_metrics.hpp"

namespace hwtap::engine::amdgpu {

class Sensors {
 public:
  Sensors(const Card& card, MetricSink& sink);

  // Reads every sensor and writes its cell. A read may hang.
  void publish(std::int64_t now_ns);

 private:
  struct Item {
    std::optional<KeptFile> file;
    AmdgpuInfo::Sensor sensor{};
    bool is_signed = false;
    bool zero_is_absent = false;
    std::uint64_t ioctl_factor = 1;
  };

  Reading read(Item& item, std::int64_t now_ns);

  AmdgpuInfo info_;
  std::deque<Item> items_;
  Cells cells_;
  std::optional<PortableMetrics> portable_;
};

// Why one of the driver's files gave nothing.
Cause cause_of(const KeptFile& file) noexcept;

}  // namespace hwtap::engine::amdgpu

// The device that a metric or a finding is about.
#pragma once

#include <optional>
#include <set>

#include "shm/metric.hpp"

namespace hwtap::model {

using shm::DeviceKind;
using shm::Role;

struct Device {
  std::string id;       // "eth0", a cgroup's path, or the number of a CPU or a GPU
  std::string port;     // of an adapter that has several
  std::string address;  // on the PCI bus, for a GPU or an FPGA
  DeviceKind kind = DeviceKind::none;

  auto operator<=>(const Device&) const = default;
};

Device device_of(const shm::Metric& metric);

// The number of the CPU that the metric is about, if it is about one.
std::optional<unsigned> cpu_of(const shm::Metric& metric);

// Whether the metric is about one of these CPUs. True too if it is about no CPU, or if the set is empty.
bool is_on(const shm::Metric& metric, const std::set<unsigned>& cpus);

}  // namespace hwtap::model

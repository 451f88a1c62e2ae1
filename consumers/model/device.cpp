#include "consumers/model/device.hpp"

#include <charconv>

namespace hwtap::model {

Device device_of(const shm::Metric& metric) {
  const auto label = [&](std::string_view key) { return std::string(shm::label_of(metric, key)); };
  const DeviceKind kind = metric.device.kind;
  if (kind == DeviceKind::none) return {};
  const bool is_accelerator = kind == DeviceKind::gpu || kind == DeviceKind::fpga;
  return {label(metric.device.key), is_accelerator ? "" : label("port"), is_accelerator ? label("pci") : "",
          kind};
}

std::optional<unsigned> cpu_of(const shm::Metric& metric) {
  if (metric.device.kind != DeviceKind::cpu) return std::nullopt;
  const std::string_view label = shm::label_of(metric, metric.device.key);
  unsigned cpu = 0;
  return std::from_chars(label.begin(), label.end(), cpu).ec == std::errc() ? std::optional(cpu)
                                                                            : std::nullopt;
}

bool is_on(const shm::Metric& metric, const std::set<unsigned>& cpus) {
  const std::optional<unsigned> cpu = cpus.empty() ? std::nullopt : cpu_of(metric);
  return !cpu || cpus.contains(*cpu);
}

}  // namespace hwtap::model

#include "engine/probe/text_table.hpp"

#include <string_view>

#include "engine/probe/kernel_limits.hpp"

namespace hwtap::engine {

void TextTable::sample(MetricSink& sink) {
  const KeptFile& table = kept_file();
  const Cause cause = table.cause() == Cause::ok ? read_rows(table.text(), sink) : table.cause();
  if (cause != Cause::ok) sink.fail(cause);
}

RowPlan plan_device_row(const std::string& source, const RowDevice& device,
                        std::span<const DeviceColumn> columns) {
  RowPlan plan{.group = source + '.' + device.name, .scope = MetricSink::Scope::device};
  for (const DeviceColumn& column : columns) {
    std::uint16_t flags = column.flags;
    if (!device.is_headline) flags &= ~shm::kHeadline;
    if (device.is_repeated) flags |= shm::kRepeated;
    ValueRange possible = std::string_view(column.unit) == "seconds" ? kKernelSeconds : kKernelCounts;
    if (column.kind == Kind::gauge) possible = kNonNegativeInt;
    plan.fields.push_back({{.name = source + '.' + column.name,
                            .labels = {{"device", device.name}},
                            .kind = column.kind,
                            .unit = column.unit,
                            .scale = column.scale,
                            .flags = flags,
                            .help = column.help,
                            .role = column.role,
                            .device = {device.kind, "device"}},
                           column.wrap,
                           possible});
  }
  return plan;
}

}  // namespace hwtap::engine

#include "tests/support/gpu_tables.hpp"

#include <algorithm>
#include <cstring>
#include <sstream>

#include "tests/support/running_engine.hpp"

namespace hwtap::test {
namespace {

constexpr const char* kFixed = "../formats/gpu_metrics_layouts.csv";
constexpr const char* kDynamic = "../formats/gpu_metrics_dynamic_examples.csv";

std::vector<Words> rows_of(const char* name) {
  std::vector<Words> rows;
  std::istringstream lines(contents(data_path(name)));
  for (std::string line; std::getline(lines, line);) {
    std::istringstream cells(line);
    Words& row = rows.emplace_back();
    for (std::string cell; std::getline(cells, cell, ',');) row.push_back(cell);
  }
  rows.erase(rows.begin());
  return rows;
}

}  // namespace

bool GpuTable::have_layouts() { return exists(data_path(kFixed)); }

Words GpuTable::revisions() {
  Words names;
  for (const char* file : {kFixed, kDynamic}) {
    for (const Words& row : rows_of(file)) {
      if (names.empty() || names.back() != row[0]) names.push_back(row[0]);
    }
  }
  return names;
}

GpuTable::GpuTable(const std::string& revision) {
  const bool dynamic = revision.find("dyn") != std::string::npos;
  for (const Words& row : rows_of(dynamic ? kDynamic : kFixed)) {
    if (row[0] != revision) continue;
    bytes.resize(std::stoul(row[1]), '\xff');
    if (dynamic) put(bytes, std::stoul(row[9]), 8, std::stoull(row[10], nullptr, 16));
    if (std::stoul(row[3]) < 4 || row[6] == "padding") continue;
    fields.push_back({row[2].substr(row[2].find('.') + 1), std::stoul(row[3]),
                      std::stoul(row[4].substr(1)) / 8, std::stoul(row[5]), row[6],
                      dynamic ? 0 : std::stoul(row[7]), dynamic ? 0 : std::stoul(row[8])});
  }
  const std::size_t dot = revision.find('.');
  put(bytes, 0, 2, bytes.size());
  put(bytes, 2, 1, revision[dot - 1] - '0');
  put(bytes, 3, 1, revision[dot + 1] - '0');
  if (dynamic) put(bytes, 4, 4, fields.size());
}

GpuTable& GpuTable::set(const std::string& name, std::uint64_t value, std::size_t index, std::size_t slot) {
  const TableField& field = fields.at(std::ranges::find(fields, name, &TableField::name) - fields.begin());
  put(bytes, field.offset + slot * field.stride + index * field.bytes, field.bytes, value);
  return *this;
}

std::string add_amd_gpu(const Scratch& root, int card, const std::string& pci, const std::string& pci_id) {
  std::string device = "sys/class/drm/card" + std::to_string(card) + "/device/";
  root.write(device + "power/runtime_status", "active\n");
  root.write(device + "uevent", "DRIVER=amdgpu\nPCI_ID=1002:" + pci_id + "\nPCI_SLOT_NAME=" + pci + '\n');
  return device;
}

}  // namespace hwtap::test

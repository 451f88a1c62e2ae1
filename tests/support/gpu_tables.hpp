// amdgpu's tables, built from the compiler's account of them in ../shared/formats, and trees to put them in.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/bytes.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::test {

struct TableField {
  std::string name;
  std::size_t offset, bytes, count;
  std::string unit;
  std::size_t stride, slots;  // 0 outside the partitions' slots
};

class GpuTable {
 public:
  static bool have_layouts();
  static std::vector<std::string> revisions();

  // Named as in the layouts: "1.3", "xcp-1.0", "1.9-dyn-smu13.0.6". Every value begins unset.
  explicit GpuTable(const std::string& revision);

  GpuTable& set(const std::string& name, std::uint64_t value, std::size_t index = 0, std::size_t slot = 0);

  std::vector<TableField> fields;  // without the header and padding
  std::string bytes;
};

// Makes sys/class/drm/cardN/device, awake and with no table. Returns that name, with a slash.
std::string add_amd_gpu(const Scratch& root, int card, const std::string& pci, const std::string& pci_id);

}  // namespace hwtap::test

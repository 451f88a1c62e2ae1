// Decodes the files of Xilinx's xocl driver, in the forms of every release.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/decode/numbers.hpp"

namespace hwtap::engine::xrt {

struct Bank {
  unsigned index;  // among all the topology's entries
  unsigned streams_before;
  std::string tag;
  std::string type;
  std::uint64_t size_kib;
};

struct Kernel {
  std::uint64_t address;
  std::string name;
};

// The entries of a mem_topology that are in use and are memory. With no xclbin the file is empty, which is
// ok.
shm::Cause decode_banks(std::string_view topology, std::vector<Bank>& banks);

// The groups of banks: the entries of a group_topology after those that repeat the mem_topology.
shm::Cause decode_groups(std::string_view topology, std::string_view group_topology,
                         std::vector<Bank>& groups);

// The kernels of an ip_layout that have an address, lowest first. None if it is damaged.
std::vector<Kernel> decode_kernels(std::string_view layout);

// Finds a slot's UUID in the text of xclbinuuid. Empty if the slot has none.
std::string_view uuid_in_slot(std::string_view text, std::uint64_t slot) noexcept;

// One line of kds_custat or kds_custat_raw.
struct UnitLine {
  std::optional<std::uint64_t> address;
  std::uint64_t index = 0;  // stands in where the line has no address
  std::uint64_t slot = 0;
  std::string_view name;
  Reading usage;
  bool is_32_bits = false;
};

// Returns nothing for a line that is about no compute unit.
std::optional<UnitLine> decode_unit(std::string_view line) noexcept;

}  // namespace hwtap::engine::xrt

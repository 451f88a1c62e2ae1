// A Xilinx card's files, with the figures of the two screens in Xilinx's manual for xbutil top.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/scratch.hpp"

namespace hwtap::test {

struct BankEntry {
  int type;
  bool used;
  std::uint64_t size_kib;
  std::string tag;
};

std::string mem_topology(const std::vector<BankEntry>& entries);
std::string ip_layout(const std::vector<std::pair<std::uint64_t, std::string>>& kernels);
std::string u32_array(const std::vector<std::uint32_t>& numbers);

inline const std::string kFirstXclbin = "c1087066-d39e-48c8-917a-719a3e2e28aa";

// `release` is 2018, 2019 (for 2019.1), 2020 (2020.1), 2021 or 2023. Returns the user function's directory,
// with a slash. `slot` is like "0000:04:00".
std::string add_busy_fpga(const Scratch& root, const std::string& slot, int release);
std::string add_idle_fpga(const Scratch& root, const std::string& slot);

}  // namespace hwtap::test

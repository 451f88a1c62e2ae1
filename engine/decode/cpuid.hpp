// What only x86's CPUID instruction tells.
#pragma once

#include <functional>

#include "shm/hardware.hpp"

namespace hwtap::engine {

struct CpuidAnswer {
  std::uint32_t eax, ebx, ecx, edx;
};

using Cpuid = std::function<CpuidAnswer(std::uint32_t leaf, std::uint32_t subleaf)>;

// Its signature, or "none".
std::string hypervisor_of(const Cpuid& ask);

// One for each size of page that a TLB holds.
std::vector<shm::Hardware::Tlb> tlbs_of(const Cpuid& ask);

}  // namespace hwtap::engine

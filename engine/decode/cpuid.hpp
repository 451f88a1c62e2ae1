// Decodes the facts that only x86's CPUID instruction tells: the hypervisor, and the TLBs.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "shm/hardware.hpp"

namespace hwtap::engine {

struct CpuidAnswer {
  std::uint32_t eax, ebx, ecx, edx;
};

using Cpuid = std::function<CpuidAnswer(std::uint32_t leaf, std::uint32_t subleaf)>;

// The hypervisor's signature, or "none" on real hardware.
std::string hypervisor_of(const Cpuid& ask);

// The CPU's TLBs, with an entry for each size of page that a TLB holds.
std::vector<shm::Hardware::Tlb> tlbs_of(const Cpuid& ask);

}  // namespace hwtap::engine

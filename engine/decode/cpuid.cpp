#include "engine/decode/cpuid.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "base/text.hpp"

namespace hwtap::engine {
namespace {

using shm::kData;
using shm::kInstructions;
using shm::kUnified;
using Tlb = shm::Hardware::Tlb;
using Tlbs = std::vector<Tlb>;

constexpr std::int64_t kFull = shm::kFullyAssociative;

// Sizes of page, as bits of a set in the order of Intel's leaf 0x18.
constexpr unsigned k4K = 1, k2M = 2, k4M = 4, k1G = 8;
constexpr std::array<std::int64_t, 4> kPageBytes{1 << 12, 1 << 21, 1 << 22, 1 << 30};

std::string text_in(std::array<std::uint32_t, 3> words) {
  const auto* bytes = reinterpret_cast<const char*>(words.data());
  return std::string(trim({bytes, strnlen(bytes, sizeof words)}));
}

void add(Tlbs& tlbs, std::int64_t level, std::int64_t type, unsigned pages, std::int64_t entries,
         std::int64_t ways) {
  for (std::size_t i = 0; i < kPageBytes.size(); ++i) {
    if ((pages >> i & 1) != 0 && entries > 0) tlbs.push_back({level, type, entries, kPageBytes.at(i), ways});
  }
}

// Each half of a register is one TLB: instructions in the low, data in the high.
void add_amd(Tlbs& tlbs, std::uint32_t both, std::int64_t level, unsigned pages, bool is_short_form) {
  constexpr std::array<std::int64_t, 16> kWays{0, 1, 2, 3, 4, 6, 8, -1, 16, -1, 32, 48, 64, 96, 128, kFull};
  for (const std::int64_t type : {kInstructions, kData}) {
    const std::uint32_t half = (type == kData ? both >> 16 : both) & 0xffff;
    const std::int64_t entries = half & (is_short_form ? 0xff : 0xfff);
    const std::int64_t ways = !is_short_form ? kWays.at(half >> 12) : half >> 8 == 0xff ? kFull : half >> 8;
    if (ways == 0) continue;
    add(tlbs, level, type, pages, entries, ways);
    // A 4 MiB page takes two entries.
    if (pages == k2M) add(tlbs, level, type, k4M, entries / 2, ways);
  }
}

void add_amd(Tlbs& tlbs, const Cpuid& ask) {
  const std::uint32_t highest = ask(0x80000000, 0).eax;
  for (const std::uint32_t level : {1, 2}) {
    if (highest < 0x80000004 + level) return;
    add_amd(tlbs, ask(0x80000004 + level, 0).ebx, level, k4K, level == 1);
    add_amd(tlbs, ask(0x80000004 + level, 0).eax, level, k2M, level == 1);
  }
  if (highest < 0x80000019) return;
  add_amd(tlbs, ask(0x80000019, 0).eax, 1, k1G, false);
  add_amd(tlbs, ask(0x80000019, 0).ebx, 2, k1G, false);
  // From Zen 5, this bit says that the second level's sizes are in units of 32.
  if (highest < 0x80000021 || (ask(0x80000021, 0).eax >> 14 & 1) == 0) return;
  for (Tlb& tlb : tlbs) tlb.num_entries *= tlb.level == 2 ? 32 : 1;
}

// Ice Lake and later describe their TLBs in leaf 0x18.
void add_intel_leaf_18(Tlbs& tlbs, const Cpuid& ask) {
  constexpr std::uint32_t kMostSubleaves = 32;
  for (std::uint32_t subleaf = 0; subleaf <= std::min(ask(0x18, 0).eax, kMostSubleaves); ++subleaf) {
    const CpuidAnswer tlb = ask(0x18, subleaf);
    // Types 4 and 5 are data TLBs, for loads and for stores.
    const std::uint32_t type = tlb.edx & 0x1f;
    if (type == 0 || type > 5) continue;
    const std::int64_t ways = tlb.ebx >> 16;
    add(tlbs, tlb.edx >> 5 & 7,
        type == 2   ? kInstructions
        : type == 3 ? kUnified
                    : kData,
        tlb.ebx & 0xf, ways * tlb.ecx, (tlb.edx >> 8 & 1) != 0 ? kFull : ways);
  }
}

struct Descriptor {
  std::uint8_t byte;
  std::int64_t level, type;
  unsigned pages;
  std::int64_t entries, ways;
};

// The one-byte TLB descriptors that Nehalem to Cascade Lake give in leaf 2.
constexpr auto kDescriptors = std::to_array<Descriptor>({
    {0x01, 1, kInstructions, k4K, 32, 4},
    {0x03, 1, kData, k4K, 64, 4},
    {0x55, 1, kInstructions, k2M | k4M, 7, kFull},
    {0x5a, 1, kData, k2M | k4M, 32, 4},
    {0x61, 1, kInstructions, k4K, 48, kFull},
    {0x63, 1, kData, k2M | k4M, 32, 4},
    {0x63, 1, kData, k1G, 4, 4},
    {0x76, 1, kInstructions, k2M | k4M, 8, kFull},
    {0xa0, 1, kData, k4K, 32, kFull},
    {0xb2, 1, kInstructions, k4K, 64, 4},
    {0xb5, 1, kInstructions, k4K, 64, 8},
    {0xb6, 1, kInstructions, k4K, 128, 8},
    {0xc1, 2, kUnified, k4K | k2M, 1024, 8},
    {0xc3, 2, kUnified, k4K | k2M, 1536, 6},
    {0xc3, 2, kUnified, k1G, 16, 4},
    {0xc4, 1, kData, k2M | k4M, 32, 4},
    {0xca, 2, kUnified, k4K, 512, 4},
});

void add_intel_leaf_2(Tlbs& tlbs, const Cpuid& ask) {
  const CpuidAnswer answer = ask(2, 0);
  // The lowest byte is a count, and a register with its top bit set holds nothing.
  for (const std::uint32_t word : {answer.eax & ~0xffU, answer.ebx, answer.ecx, answer.edx}) {
    for (int shift = 0; shift < 32 && word >> 31 == 0; shift += 8) {
      for (const Descriptor& one : kDescriptors) {
        if (one.byte == (word >> shift & 0xff))
          add(tlbs, one.level, one.type, one.pages, one.entries, one.ways);
      }
    }
  }
}

}  // namespace

std::string hypervisor_of(const Cpuid& ask) {
  if (ask(1, 0).ecx >> 31 == 0) return "none";
  const CpuidAnswer signature = ask(0x40000000, 0);
  return text_in({signature.ebx, signature.ecx, signature.edx});
}

Tlbs tlbs_of(const Cpuid& ask) {
  const CpuidAnswer first = ask(0, 0);
  const std::string vendor = text_in({first.ebx, first.edx, first.ecx});
  Tlbs tlbs;
  if (vendor == "AuthenticAMD" || vendor == "HygonGenuine") add_amd(tlbs, ask);
  if (vendor == "GenuineIntel" && first.eax >= 0x18) add_intel_leaf_18(tlbs, ask);
  if (vendor == "GenuineIntel" && first.eax >= 2 && tlbs.empty()) add_intel_leaf_2(tlbs, ask);
  std::ranges::sort(tlbs, {}, [](const Tlb& tlb) {
    return std::tuple(tlb.level, tlb.type, tlb.page_size, tlb.num_entries);
  });
  return tlbs;
}

}  // namespace hwtap::engine

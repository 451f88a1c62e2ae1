// The description of a machine, and its bytes in a segment. hwtap.h gives the members' meaning.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace hwtap::shm {

// Text that is unknown is empty.
inline constexpr std::int64_t kUnknown = -1;
inline constexpr std::int64_t kFullyAssociative = 32767;

// PAPI's numbers.
inline constexpr std::int64_t kInstructions = 1;
inline constexpr std::int64_t kData = 2;
inline constexpr std::int64_t kUnified = 3;

inline constexpr std::int64_t kIsolated = 1;
inline constexpr std::int64_t kNohzFull = 2;

struct Hardware {
  using Number = std::int64_t;

  struct Cache {
    Number level = kUnknown, type = kUnknown, size = kUnknown, line_size = kUnknown, associativity = kUnknown;
    Number instances = kUnknown;

    Number num_lines() const { return size > 0 && line_size > 0 ? size / line_size : kUnknown; }
  };

  struct Tlb {
    Number level = kUnknown, type = kUnknown, num_entries = kUnknown, page_size = kUnknown,
           associativity = kUnknown;

    auto operator<=>(const Tlb&) const = default;
  };

  struct CoreKind {
    Number cores = kUnknown, cpus = kUnknown, threads = kUnknown, max_mhz = kUnknown;
  };

  struct Cpu {
    Number cpu = kUnknown, core = kUnknown, socket = kUnknown, node = kUnknown, kind = kUnknown, flags = 0;
  };

  struct Device {
    std::string kind, pci, names;
    Number node = kUnknown;
  };

  Number ncpu = kUnknown, threads = kUnknown, cores = kUnknown, sockets = kUnknown, nnodes = kUnknown;
  Number totalcpus = kUnknown, totalcores = kUnknown;
  Number vendor = kUnknown, model = kUnknown, revision_in_thousandths = kUnknown;
  Number cpuid_family = kUnknown, cpuid_model = kUnknown, cpuid_stepping = kUnknown;
  Number cpu_max_mhz = kUnknown, cpu_min_mhz = kUnknown, clock_mhz = kUnknown, virtualized = kUnknown;
  Number sampler_cpu = kUnknown;
  std::string vendor_string, model_string, virtual_vendor_string, virtual_vendor_version, background_cpus;
  std::vector<Cache> caches;
  std::vector<Tlb> tlbs;
  std::vector<CoreKind> core_kinds;
  std::vector<Cpu> cpus;
  std::vector<Device> devices;

  double revision() const {
    return revision_in_thousandths < 0 ? kUnknown : static_cast<double>(revision_in_thousandths) / 1000;
  }
};

std::string encode(const Hardware& hardware);

// Nothing if the bytes are damaged.
std::optional<Hardware> decode_hardware(std::string_view bytes);

}  // namespace hwtap::shm

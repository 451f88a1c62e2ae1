#include "consumers/stream/handles/hardware_view.hpp"

#include <algorithm>
#include <climits>

namespace hwtap::stream {
namespace {

using shm::Hardware;

static_assert(+HWTAP_UNKNOWN == shm::kUnknown && +HWTAP_FULLY_ASSOCIATIVE == shm::kFullyAssociative &&
              +HWTAP_INSTRUCTIONS == shm::kInstructions && +HWTAP_DATA == shm::kData &&
              +HWTAP_UNIFIED == shm::kUnified);

int narrow(Hardware::Number number) {
  return number < 0 || number > INT_MAX ? HWTAP_UNKNOWN : static_cast<int>(number);
}

hwtap_cache cache_of(const Hardware::Cache& cache) {
  return {sizeof(hwtap_cache),         narrow(cache.level),
          narrow(cache.type),          cache.size,
          narrow(cache.line_size),     narrow(cache.num_lines()),
          narrow(cache.associativity), narrow(cache.instances)};
}

hwtap_tlb tlb_of(const Hardware::Tlb& tlb) {
  return {sizeof(hwtap_tlb), narrow(tlb.level),       narrow(tlb.type),
          tlb.page_size,     narrow(tlb.num_entries), narrow(tlb.associativity)};
}

hwtap_core_kind kind_of(const Hardware::CoreKind& kind) {
  return {sizeof(hwtap_core_kind), narrow(kind.cores), narrow(kind.cpus), narrow(kind.threads),
          narrow(kind.max_mhz)};
}

hwtap_cpu cpu_of(const Hardware::Cpu& cpu) {
  return {sizeof(hwtap_cpu),
          narrow(cpu.cpu),
          narrow(cpu.core),
          narrow(cpu.socket),
          narrow(cpu.node),
          narrow(cpu.kind),
          (cpu.flags & shm::kIsolated) != 0,
          (cpu.flags & shm::kNohzFull) != 0};
}

hwtap_device device_of(const Hardware::Device& device) {
  return {sizeof(hwtap_device), device.kind.c_str(), device.pci.c_str(), device.names.c_str(),
          narrow(device.node)};
}

int deepest_level(const Hardware& hardware) {
  Hardware::Number level = shm::kUnknown;
  for (const Hardware::Cache& cache : hardware.caches) level = std::max(level, cache.level);
  for (const Hardware::Tlb& tlb : hardware.tlbs) level = std::max(level, tlb.level);
  constexpr Hardware::Number kDeepest = 8;
  return narrow(std::min(level, kDeepest));
}

}  // namespace

HardwareView::HardwareView(shm::Hardware hardware) : hardware_(std::move(hardware)) {
  const Hardware& from = hardware_;
  described_ = {.size = sizeof described_,
                .ncpu = narrow(from.ncpu),
                .threads = narrow(from.threads),
                .cores = narrow(from.cores),
                .sockets = narrow(from.sockets),
                .nnodes = narrow(from.nnodes),
                .totalcpus = narrow(from.totalcpus),
                .totalcores = narrow(from.totalcores),
                .vendor = narrow(from.vendor),
                .vendor_string = from.vendor_string.c_str(),
                .model_string = from.model_string.c_str(),
                .model = narrow(from.model),
                .revision = static_cast<float>(from.revision()),
                .cpuid_family = narrow(from.cpuid_family),
                .cpuid_model = narrow(from.cpuid_model),
                .cpuid_stepping = narrow(from.cpuid_stepping),
                .cpu_max_mhz = narrow(from.cpu_max_mhz),
                .cpu_min_mhz = narrow(from.cpu_min_mhz),
                .mhz = static_cast<float>(narrow(from.clock_mhz)),
                .clock_mhz = narrow(from.clock_mhz),
                .virtualized = narrow(from.virtualized),
                .virtual_vendor_string = from.virtual_vendor_string.c_str(),
                .virtual_vendor_version = from.virtual_vendor_version.c_str(),
                .levels = deepest_level(from),
                .sampler_cpu = narrow(from.sampler_cpu),
                .background_cpus = from.background_cpus.c_str(),
                .cache_count = from.caches.size(),
                .caches = caches_.fill(from.caches, cache_of),
                .tlb_count = from.tlbs.size(),
                .tlbs = tlbs_.fill(from.tlbs, tlb_of),
                .core_kind_count = from.core_kinds.size(),
                .core_kinds = core_kinds_.fill(from.core_kinds, kind_of),
                .cpu_count = from.cpus.size(),
                .cpus = cpus_.fill(from.cpus, cpu_of),
                .device_count = from.devices.size(),
                .devices = devices_.fill(from.devices, device_of)};
}

}  // namespace hwtap::stream

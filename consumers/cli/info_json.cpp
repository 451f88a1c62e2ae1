#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "base/text.hpp"
#include "consumers/cli/info.hpp"

namespace hwtap::cli {
namespace {

using Json = nlohmann::ordered_json;

Json or_null(std::int64_t number) { return number < 0 ? Json() : Json(number); }
Json or_null(const char* text) { return *text == '\0' ? Json() : Json(escaped_name(text)); }
Json fraction_or_null(float number) { return number < 0 ? Json() : Json(std::round(number * 1e3) / 1e3); }

Json level_of(const hwtap_hardware& hardware, int level) {
  Json made{{"tlb", Json::array()}, {"cache", Json::array()}};
  for (const hwtap_tlb* tlb : std::span(hardware.tlbs, hardware.tlb_count)) {
    if (tlb->level != level) continue;
    made["tlb"].push_back({{"type", or_null(tlb->type)},
                           {"num_entries", or_null(tlb->num_entries)},
                           {"page_size", or_null(tlb->page_size)},
                           {"associativity", or_null(tlb->associativity)}});
  }
  for (const hwtap_cache* cache : std::span(hardware.caches, hardware.cache_count)) {
    if (cache->level != level) continue;
    made["cache"].push_back({{"type", or_null(cache->type)},
                             {"size", or_null(cache->bytes)},
                             {"line_size", or_null(cache->line_size)},
                             {"num_lines", or_null(cache->num_lines)},
                             {"associativity", or_null(cache->associativity)},
                             {"instances", or_null(cache->instances)}});
  }
  return made;
}

}  // namespace

std::string info_json(const hwtap_hardware& hardware) {
  Json all{{"ncpu", or_null(hardware.ncpu)},
           {"threads", or_null(hardware.threads)},
           {"cores", or_null(hardware.cores)},
           {"sockets", or_null(hardware.sockets)},
           {"nnodes", or_null(hardware.nnodes)},
           {"totalcpus", or_null(hardware.totalcpus)},
           {"totalcores", or_null(hardware.totalcores)},
           {"vendor", or_null(hardware.vendor)},
           {"vendor_string", or_null(hardware.vendor_string)},
           {"model", or_null(hardware.model)},
           {"model_string", or_null(hardware.model_string)},
           {"revision", fraction_or_null(hardware.revision)},
           {"cpuid_family", or_null(hardware.cpuid_family)},
           {"cpuid_model", or_null(hardware.cpuid_model)},
           {"cpuid_stepping", or_null(hardware.cpuid_stepping)},
           {"cpu_max_mhz", or_null(hardware.cpu_max_mhz)},
           {"cpu_min_mhz", or_null(hardware.cpu_min_mhz)},
           {"mhz", fraction_or_null(hardware.mhz)},
           {"clock_mhz", or_null(hardware.clock_mhz)},
           {"virtualized", or_null(hardware.virtualized)},
           {"virtual_vendor_string", or_null(hardware.virtual_vendor_string)},
           {"virtual_vendor_version", or_null(hardware.virtual_vendor_version)},
           {"sampler_cpu", or_null(hardware.sampler_cpu)},
           {"background_cpus", or_null(hardware.background_cpus)},
           {"mem_hierarchy", {{"levels", or_null(hardware.levels)}, {"level", Json::array()}}},
           {"core_kinds", Json::array()},
           {"cpus", Json::array()},
           {"devices", Json::array()}};
  for (int level = 1; level <= hardware.levels; ++level)
    all["mem_hierarchy"]["level"].push_back(level_of(hardware, level));
  for (const hwtap_core_kind* kind : std::span(hardware.core_kinds, hardware.core_kind_count)) {
    all["core_kinds"].push_back({{"cores", or_null(kind->cores)},
                                 {"cpus", or_null(kind->cpus)},
                                 {"threads", or_null(kind->threads)},
                                 {"max_mhz", or_null(kind->max_mhz)}});
  }
  for (const hwtap_cpu* cpu : std::span(hardware.cpus, hardware.cpu_count)) {
    all["cpus"].push_back({{"cpu", cpu->cpu},
                           {"core", or_null(cpu->core)},
                           {"socket", or_null(cpu->socket)},
                           {"node", or_null(cpu->node)},
                           {"kind", or_null(cpu->kind)},
                           {"isolated", cpu->isolated != 0},
                           {"nohz_full", cpu->nohz_full != 0}});
  }
  for (const hwtap_device* device : std::span(hardware.devices, hardware.device_count)) {
    all["devices"].push_back({{"kind", device->kind},
                              {"pci", device->pci},
                              {"names", escaped_name(device->names)},
                              {"node", or_null(device->node)}});
  }
  return all.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace hwtap::cli

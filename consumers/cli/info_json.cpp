#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "consumers/cli/info.hpp"

namespace hwtap::cli {
namespace {

using Json = nlohmann::ordered_json;

Json known(std::int64_t number) { return number < 0 ? Json() : Json(number); }
Json known(const char* text) { return *text == '\0' ? Json() : Json(text); }
Json known_fraction(float number) { return number < 0 ? Json() : Json(std::round(number * 1e3) / 1e3); }

Json level_of(const hwtap_hardware& hardware, int level) {
  Json made{{"tlb", Json::array()}, {"cache", Json::array()}};
  for (const hwtap_tlb* tlb : std::span(hardware.tlbs, hardware.tlb_count)) {
    if (tlb->level != level) continue;
    made["tlb"].push_back({{"type", known(tlb->type)},
                           {"num_entries", known(tlb->num_entries)},
                           {"page_size", known(tlb->page_size)},
                           {"associativity", known(tlb->associativity)}});
  }
  for (const hwtap_cache* cache : std::span(hardware.caches, hardware.cache_count)) {
    if (cache->level != level) continue;
    made["cache"].push_back({{"type", known(cache->type)},
                             {"size", known(cache->bytes)},
                             {"line_size", known(cache->line_size)},
                             {"num_lines", known(cache->num_lines)},
                             {"associativity", known(cache->associativity)},
                             {"instances", known(cache->instances)}});
  }
  return made;
}

}  // namespace

std::string info_json(const hwtap_hardware& hardware) {
  Json all{{"ncpu", known(hardware.ncpu)},
           {"threads", known(hardware.threads)},
           {"cores", known(hardware.cores)},
           {"sockets", known(hardware.sockets)},
           {"nnodes", known(hardware.nnodes)},
           {"totalcpus", known(hardware.totalcpus)},
           {"totalcores", known(hardware.totalcores)},
           {"vendor", known(hardware.vendor)},
           {"vendor_string", known(hardware.vendor_string)},
           {"model", known(hardware.model)},
           {"model_string", known(hardware.model_string)},
           {"revision", known_fraction(hardware.revision)},
           {"cpuid_family", known(hardware.cpuid_family)},
           {"cpuid_model", known(hardware.cpuid_model)},
           {"cpuid_stepping", known(hardware.cpuid_stepping)},
           {"cpu_max_mhz", known(hardware.cpu_max_mhz)},
           {"cpu_min_mhz", known(hardware.cpu_min_mhz)},
           {"mhz", known_fraction(hardware.mhz)},
           {"clock_mhz", known(hardware.clock_mhz)},
           {"virtualized", known(hardware.virtualized)},
           {"virtual_vendor_string", known(hardware.virtual_vendor_string)},
           {"virtual_vendor_version", known(hardware.virtual_vendor_version)},
           {"sampler_cpu", known(hardware.sampler_cpu)},
           {"background_cpus", known(hardware.background_cpus)},
           {"mem_hierarchy", {{"levels", known(hardware.levels)}, {"level", Json::array()}}},
           {"core_kinds", Json::array()},
           {"cpus", Json::array()},
           {"devices", Json::array()}};
  for (int level = 1; level <= hardware.levels; ++level)
    all["mem_hierarchy"]["level"].push_back(level_of(hardware, level));
  for (const hwtap_core_kind* kind : std::span(hardware.core_kinds, hardware.core_kind_count)) {
    all["core_kinds"].push_back({{"cores", known(kind->cores)},
                                 {"cpus", known(kind->cpus)},
                                 {"threads", known(kind->threads)},
                                 {"max_mhz", known(kind->max_mhz)}});
  }
  for (const hwtap_cpu* cpu : std::span(hardware.cpus, hardware.cpu_count)) {
    all["cpus"].push_back({{"cpu", cpu->cpu},
                           {"core", known(cpu->core)},
                           {"socket", known(cpu->socket)},
                           {"node", known(cpu->node)},
                           {"kind", known(cpu->kind)},
                           {"isolated", cpu->isolated != 0},
                           {"nohz_full", cpu->nohz_full != 0}});
  }
  for (const hwtap_device* device : std::span(hardware.devices, hardware.device_count)) {
    all["devices"].push_back({{"kind", device->kind},
                              {"pci", device->pci},
                              {"names", device->names},
                              {"node", known(device->node)}});
  }
  return all.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace hwtap::cli

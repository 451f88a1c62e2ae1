// `hwtap info --json`, with the names of PAPI_hw_info_t. What is not known is null.
#include <cmath>
#include <span>

#include "base/text.hpp"
#include "consumers/render/commands/hardware.hpp"
#include "consumers/render/json.hpp"
#include "consumers/render/units.hpp"

namespace hwtap::render {
namespace {

// Adds ".0" to a whole number, so that a JSON reader always takes the member for a float.
std::string with_point(double number) { return exact(number) + (number == std::floor(number) ? ".0" : ""); }

struct Member {
  Member(const char* name, std::int64_t whole)
      : key(name), digits{whole < 0 ? "null" : std::to_string(whole)} {}
  Member(const char* name, std::same_as<float> auto fraction)
      : key(name), digits{fraction < 0 ? "null" : with_point(std::round(fraction * 1e3) / 1e3)} {}
  Member(const char* name, const char* words) : key(name), text(words) {}

  const char* key;
  Digits digits{"null"};
  std::string_view text;
};

JsonWriter& begin_with(JsonWriter& json, std::initializer_list<Member> members) {
  json.begin_object();
  for (const Member& one : members)
    one.text.empty() ? json.add(one.key, one.digits) : json.add(one.key, escaped_name(one.text));
  return json;
}

void write_level(JsonWriter& json, const hwtap_hardware& hardware, int level) {
  json.begin_object();
  json.add_list("tlb", std::span(hardware.tlbs, hardware.tlb_count), [&](const hwtap_tlb* tlb) {
    if (tlb->level != level) return;
    begin_with(json, {{"type", tlb->type},
                      {"num_entries", tlb->num_entries},
                      {"page_size", tlb->page_size},
                      {"associativity", tlb->associativity}})
        .end();
  });
  json.add_list("cache", std::span(hardware.caches, hardware.cache_count), [&](const hwtap_cache* cache) {
    if (cache->level != level) return;
    begin_with(json, {{"type", cache->type},
                      {"size", cache->bytes},
                      {"line_size", cache->line_size},
                      {"num_lines", cache->num_lines},
                      {"associativity", cache->associativity},
                      {"instances", cache->instances}})
        .end();
  });
  json.end();
}

void write_hardware(JsonWriter& json, const hwtap_hardware& hardware) {
  begin_with(json, {{"ncpu", hardware.ncpu},
                    {"threads", hardware.threads},
                    {"cores", hardware.cores},
                    {"sockets", hardware.sockets},
                    {"nnodes", hardware.nnodes},
                    {"totalcpus", hardware.totalcpus},
                    {"totalcores", hardware.totalcores},
                    {"vendor", hardware.vendor},
                    {"vendor_string", hardware.vendor_string},
                    {"model", hardware.model},
                    {"model_string", hardware.model_string},
                    {"revision", hardware.revision},
                    {"cpuid_family", hardware.cpuid_family},
                    {"cpuid_model", hardware.cpuid_model},
                    {"cpuid_stepping", hardware.cpuid_stepping},
                    {"cpu_max_mhz", hardware.cpu_max_mhz},
                    {"cpu_min_mhz", hardware.cpu_min_mhz},
                    {"mhz", hardware.mhz},
                    {"clock_mhz", hardware.clock_mhz},
                    {"virtualized", hardware.virtualized},
                    {"virtual_vendor_string", hardware.virtual_vendor_string},
                    {"virtual_vendor_version", hardware.virtual_vendor_version},
                    {"sampler_cpu", hardware.sampler_cpu},
                    {"background_cpus", hardware.background_cpus}});
  begin_with(json.key("mem_hierarchy"), {{"levels", hardware.levels}}).key("level").begin_list();
  for (int level = 1; level <= hardware.levels; ++level) write_level(json, hardware, level);
  json.end().end();
  json.add_list("core_kinds", std::span(hardware.core_kinds, hardware.core_kind_count),
                [&](const hwtap_core_kind* kind) {
                  begin_with(json, {{"cores", kind->cores},
                                    {"cpus", kind->cpus},
                                    {"threads", kind->threads},
                                    {"max_mhz", kind->max_mhz}})
                      .end();
                });
  json.add_list("cpus", std::span(hardware.cpus, hardware.cpu_count), [&](const hwtap_cpu* cpu) {
    begin_with(json, {{"cpu", cpu->cpu},
                      {"core", cpu->core},
                      {"socket", cpu->socket},
                      {"node", cpu->node},
                      {"kind", cpu->kind}});
    json.add("isolated", cpu->isolated != 0).add("nohz_full", cpu->nohz_full != 0).end();
  });
  json.add_list("devices", std::span(hardware.devices, hardware.device_count), [&](const hwtap_device* one) {
    json.begin_object().add("kind", one->kind).add("pci", one->pci).add("names", escaped_name(one->names));
    json.add("node", one->node < 0 ? NAN : static_cast<double>(one->node)).end();
  });
  json.end();
}

}  // namespace

std::string info_json(const hwtap_hardware& hardware) {
  return json_text([&](JsonWriter& json) { write_hardware(json, hardware); }, JsonWriter::Layout::indented);
}

}  // namespace hwtap::render

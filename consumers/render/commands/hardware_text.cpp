// `hwtap info` for a terminal.
#include <fmt/format.h>

#include <map>
#include <span>

#include "base/cpu_text.hpp"
#include "base/text.hpp"
#include "consumers/render/commands/hardware.hpp"
#include "consumers/render/table.hpp"
#include "consumers/render/units.hpp"

namespace hwtap::render {
namespace {

std::string known(std::int64_t number) { return number < 0 ? "unknown" : std::to_string(number); }
std::string known(const char* text) { return *text == '\0' ? "unknown" : printable(text); }
std::string megahertz(int mhz) { return mhz < 0 ? "unknown" : fmt::format("{} MHz", mhz); }
std::string size_of(std::int64_t bytes) {
  return bytes < 0 ? "unknown" : readable(static_cast<double>(bytes), "bytes");
}
std::string ways(int count) { return count == HWTAP_FULLY_ASSOCIATIVE ? "full" : known(count); }

std::string name_of(int level, int type) {
  return fmt::format("L{}{}", level,
                     type == HWTAP_INSTRUCTIONS ? " instructions"
                     : type == HWTAP_DATA       ? " data"
                                                : "");
}

std::string paragraph(const Table& table) {
  const std::string text = table.text();
  return text.empty() ? "" : '\n' + text;
}

// Groups the CPUs by the value of one of their members.
std::map<int, std::set<unsigned>> cpus_by(const hwtap_hardware& hardware, int hwtap_cpu::*member) {
  std::map<int, std::set<unsigned>> sets;
  for (const hwtap_cpu* cpu : std::span(hardware.cpus, hardware.cpu_count))
    sets[cpu->*member].insert(cpu->cpu);
  return sets;
}

std::string summary(const hwtap_hardware& hardware) {
  std::string text;
  const auto line = [&](const char* name, const std::string& value) {
    text += fmt::format("{:<22}{}\n", name, value);
  };
  line("Vendor", known(hardware.vendor_string));
  line("Model", known(hardware.model_string));
  line("CPUID", fmt::format("family {}, model {}, stepping {}", known(hardware.cpuid_family),
                            known(hardware.cpuid_model), known(hardware.cpuid_stepping)));
  line("Hypervisor", std::string(trim(known(hardware.virtual_vendor_string) + ' ' +
                                      printable(hardware.virtual_vendor_version))));
  line("Highest clock", megahertz(hardware.cpu_max_mhz));
  line("Lowest clock", megahertz(hardware.cpu_min_mhz));
  line("Clock at the start", megahertz(hardware.clock_mhz));
  line("CPUs online", known(hardware.totalcpus));
  line("Cores", known(hardware.totalcores));
  line("Sockets", known(hardware.sockets));
  line("NUMA nodes", known(hardware.nnodes));
  line("Threads per core", known(hardware.threads));
  line("Cores per socket", known(hardware.cores));
  line("CPUs per node", known(hardware.ncpu));
  for (const auto& [name, member] :
       {std::pair("Isolated CPUs", &hwtap_cpu::isolated), {"nohz_full CPUs", &hwtap_cpu::nohz_full}}) {
    if (const std::set<unsigned> cpus = cpus_by(hardware, member)[1]; !cpus.empty())
      line(name, cpu_list_text(cpus));
  }
  line("Sampler", fmt::format("CPU {}; the engine's other threads are on {}", known(hardware.sampler_cpu),
                              known(hardware.background_cpus)));
  return text;
}

std::string memory_hierarchy(const hwtap_hardware& hardware) {
  Table caches({"CACHE", right_aligned("SIZE"), right_aligned("INSTANCES"), right_aligned("LINE"),
                right_aligned("WAYS")});
  for (const hwtap_cache* one : std::span(hardware.caches, hardware.cache_count)) {
    caches.add({name_of(one->level, one->type), size_of(one->bytes), known(one->instances),
                size_of(one->line_size), ways(one->associativity)});
  }
  Table tlbs({"TLB", right_aligned("PAGE"), right_aligned("ENTRIES"), right_aligned("WAYS")});
  for (const hwtap_tlb* one : std::span(hardware.tlbs, hardware.tlb_count)) {
    tlbs.add({name_of(one->level, one->type), size_of(one->page_size), known(one->num_entries),
              ways(one->associativity)});
  }
  return paragraph(caches) + paragraph(tlbs);
}

std::string placement(const hwtap_hardware& hardware) {
  Table kinds(
      {"CORE KIND", right_aligned("CORES"), right_aligned("THREADS"), right_aligned("HIGHEST"), "CPUS"});
  auto of_kind = cpus_by(hardware, &hwtap_cpu::kind);
  for (int i = 0; i < static_cast<int>(hardware.core_kind_count); ++i) {
    const hwtap_core_kind& kind = *hardware.core_kinds[i];
    kinds.add({known(i), known(kind.cores), known(kind.threads), megahertz(kind.max_mhz),
               cpu_list_text(of_kind[i])});
  }
  std::map<std::pair<int, int>, std::set<unsigned>> places;
  for (const hwtap_cpu* cpu : std::span(hardware.cpus, hardware.cpu_count))
    places[{cpu->socket, cpu->node}].insert(cpu->cpu);
  Table nodes({"SOCKET", "NODE", "CPUS"});
  for (const auto& [place, cpus] : places)
    nodes.add({known(place.first), known(place.second), cpu_list_text(cpus)});
  Table devices({"DEVICE", "PCI", "NODE", "NAMES"});
  for (const hwtap_device* one : std::span(hardware.devices, hardware.device_count))
    devices.add({one->kind, one->pci, known(one->node), escaped_name(one->names)});
  return (hardware.core_kind_count > 1 ? paragraph(kinds) : "") + paragraph(nodes) + paragraph(devices);
}

}  // namespace

std::string info_text(const hwtap_hardware& hardware) {
  return summary(hardware) + memory_hierarchy(hardware) + placement(hardware);
}

}  // namespace hwtap::render

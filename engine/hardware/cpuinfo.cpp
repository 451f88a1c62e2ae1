// Who made the CPU, from /proc/cpuinfo. The first CPU listed is taken to describe them all.
#include <algorithm>
#include <map>

#include "engine/access/kept_file.hpp"
#include "engine/hardware/parts.hpp"

namespace hwtap::engine {
namespace {

using shm::Hardware;
using shm::kUnknown;
using Rows = std::map<std::string, std::string>;

constexpr std::size_t kLongestText = 127;

struct Vendor {
  std::int64_t code;
  std::string_view name;
};

// PAPI's codes and names for vendors. An Arm vendor's code is its implementer number.
constexpr auto kVendors = std::to_array<Vendor>({{1, "GenuineIntel"},
                                                 {2, "AuthenticAMD"},
                                                 {3, "IBM"},
                                                 {4, "Cray"},
                                                 {8, "MIPS"},
                                                 {0x41, "ARM_ARM"},
                                                 {0x42, "ARM_BROADCOM"},
                                                 {0x43, "ARM_CAVIUM"},
                                                 {0x46, "ARM_FUJITSU"},
                                                 {0x48, "ARM_HISILICON"},
                                                 {0x50, "ARM_APM"},
                                                 {0x51, "ARM_QUALCOMM"}});

Rows first_value_of_each_key(std::string_view text) {
  Rows rows;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const std::size_t colon = line.find(':');
    if (colon != line.npos)
      rows.try_emplace(lower_case(trim(line.substr(0, colon))), trim(line.substr(colon + 1)));
  }
  return rows;
}

void read_x86(Rows& rows, Hardware& hardware) {
  hardware.vendor_string = rows["vendor_id"];
  hardware.model = hardware.cpuid_model = number_or_unknown(rows["model"]);
  hardware.cpuid_family = number_or_unknown(rows["cpu family"]);
  hardware.cpuid_stepping = number_or_unknown(rows["stepping"]);
  hardware.revision_in_thousandths = number_or_unknown(rows["stepping"], 3);
  if (!rows["flags"].empty())
    hardware.virtualized = (' ' + rows["flags"] + ' ').find(" hypervisor ") != std::string::npos;
}

void read_arm(Rows& rows, Hardware& hardware) {
  const auto* maker = std::ranges::find(kVendors, number_or_unknown(rows["cpu implementer"]), &Vendor::code);
  hardware.vendor_string =
      maker != kVendors.end() && maker->name.starts_with("ARM") ? maker->name : "ARM_UNKNOWN";
  hardware.model = hardware.cpuid_model = number_or_unknown(rows["cpu part"]);
  hardware.cpuid_family =
      rows["cpu architecture"] == "AArch64" ? 8 : number_or_unknown(rows["cpu architecture"]);
  hardware.cpuid_stepping = number_or_unknown(rows["cpu variant"]);
  hardware.revision_in_thousandths = number_or_unknown(rows["cpu revision"], 3);
}

void read_power(Rows& rows, Hardware& hardware) {
  hardware.vendor_string = "IBM";
  hardware.model_string = rows["cpu"];
  std::string_view revision = rows["revision"];
  hardware.revision_in_thousandths = number_or_unknown(take_word(revision), 3);
  if (hardware.revision_in_thousandths != kUnknown)
    hardware.cpuid_stepping = hardware.revision_in_thousandths / 1000;
}

}  // namespace

void read_cpuinfo(const Root& root, Hardware& hardware) {
  KeptFile file(root / "proc/cpuinfo");
  file.read(0);
  Rows rows = first_value_of_each_key(file.text());
  hardware.model_string = rows["model name"];
  if (rows.contains("vendor_id")) {
    read_x86(rows, hardware);
  } else if (rows.contains("cpu implementer")) {
    read_arm(rows, hardware);
  } else if (rows["cpu"].starts_with("POWER") || rows["platform"] == "pSeries" ||
             rows["platform"].starts_with("Power")) {
    read_power(rows, hardware);
  } else {
    hardware.vendor_string = rows.contains("vendor") ? rows["vendor"] : rows["system type"];
  }
  for (std::string* text : {&hardware.vendor_string, &hardware.model_string})
    *text = text->substr(0, kLongestText);
  const auto* vendor = std::ranges::find(kVendors, hardware.vendor_string, &Vendor::name);
  if (!hardware.vendor_string.empty()) hardware.vendor = vendor == kVendors.end() ? 0 : vendor->code;
  const std::string& clock = rows.contains("cpu mhz") ? rows["cpu mhz"] : rows["clock"];
  const auto mhz = number_or_unknown(clock.substr(0, clock.find_first_not_of("0123456789")));
  hardware.clock_mhz = mhz > 0 ? mhz : kUnknown;
}

}  // namespace hwtap::engine

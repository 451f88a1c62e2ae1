// Which design each core of an Arm machine is, from its main ID register (MIDR).
#include <algorithm>

#include "engine/access/kept_file.hpp"
#include "engine/hardware/parts.hpp"

namespace hwtap::engine {
namespace {

using Designs = std::map<unsigned, std::uint64_t>;

// The register's other fields are the revision, which may differ between cores of one design.
constexpr int kImplementerShift = 24;
constexpr int kPartShift = 4;
constexpr std::uint64_t kImplementerAndPart = 0xff00fff0;

Designs designs_in_sysfs(const Root& root, const std::vector<unsigned>& cpus) {
  Designs designs;
  for (const unsigned cpu : cpus) {
    const Reading midr = parse_number(text_of(cpu_directory(root, cpu) / "regs/identification/midr_el1"));
    if (!midr.ok()) break;
    designs[cpu] = midr.raw & kImplementerAndPart;
  }
  return designs;
}

Designs designs_in_cpuinfo(const Root& root) {
  KeptFile file(root / "proc/cpuinfo");
  file.read(0);
  Designs designs;
  unsigned cpu = 0;
  for (std::string_view rest = file.text(); !rest.empty();) {
    const std::string_view line = take_line(rest);
    const std::string_view key = trim(line.substr(0, line.find(':')));
    const Reading number = parse_number(line.substr(line.find(':') + 1));
    if (!number.ok()) continue;
    if (key == "processor") cpu = static_cast<unsigned>(number.raw);
    if (key == "CPU implementer") designs[cpu] |= number.raw << kImplementerShift;
    if (key == "CPU part") designs[cpu] |= number.raw << kPartShift;
  }
  return designs;
}

}  // namespace

Designs arm_designs(const Root& root, const std::vector<unsigned>& cpus) {
#if defined(__x86_64__)
  // A live x86 machine has no Arm cores, and reading its /proc/cpuinfo may interrupt every CPU.
  if (root.has_sysfs()) return {};
#endif
  const auto is_whole = [&](const Designs& designs) {
    return std::ranges::all_of(cpus, [&](unsigned cpu) { return designs.contains(cpu); });
  };
  Designs designs = designs_in_sysfs(root, cpus);
  if (!is_whole(designs)) designs = designs_in_cpuinfo(root);
  return is_whole(designs) ? designs : Designs{};
}

}  // namespace hwtap::engine

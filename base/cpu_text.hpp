// A set of CPUs as the kernel writes one: "0-3,8".
#pragma once

#include <set>
#include <string>

namespace hwtap {

inline std::string cpu_list_text(const std::set<unsigned>& cpus) {
  std::string text;
  for (const unsigned cpu : cpus) {
    if (cpu == 0 || !cpus.contains(cpu - 1)) {
      text += (text.empty() ? "" : ",") + std::to_string(cpu);
    } else if (!cpus.contains(cpu + 1)) {
      text += '-' + std::to_string(cpu);
    }
  }
  return text;
}

}  // namespace hwtap

// A set of CPUs as the kernel writes one: "0-3,8".
#pragma once

#include <algorithm>
#include <charconv>
#include <set>
#include <string>

#include "base/text.hpp"

namespace hwtap {

// The most CPUs that the kernel can be built for.
inline constexpr unsigned kMostCpus = 8192;

// Also parses "0 1 2", as cpufreq writes it. A word that is no CPU's number, such as "(null)", is skipped.
inline std::set<unsigned> parse_cpu_list(std::string_view text) {
  const auto number_of = [](std::string_view word) {
    unsigned number = kMostCpus;
    return std::from_chars(word.begin(), word.end(), number).ptr == word.end() ? number : kMostCpus;
  };
  std::set<unsigned> cpus;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find_first_of(", "), text.size());
    const std::string_view item = trim(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
    const std::size_t dash = item.find('-');
    const unsigned first = number_of(item.substr(0, dash));
    const unsigned last = dash == std::string_view::npos ? first : number_of(item.substr(dash + 1));
    for (unsigned cpu = first; cpu <= last && last < kMostCpus; ++cpu) cpus.insert(cpu);
  }
  return cpus;
}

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

// Parses the two forms in which the kernel prints a set of CPUs.
#pragma once

#include <set>
#include <string_view>

#include "engine/decode/numbers.hpp"

namespace hwtap::engine {

// The most CPUs that the kernel can be built for.
inline constexpr unsigned kMostCpus = 8192;

// Parses "0-3,8" as sysfs writes it, or "0 1 2" as cpufreq does. A word that is no CPU's number, such as
// "(null)", is skipped.
inline std::set<unsigned> parse_cpu_list(std::string_view text) {
  std::set<unsigned> cpus;
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find_first_of(", "));
    text.remove_prefix(std::min(item.size() + 1, text.size()));
    const std::size_t dash = item.find('-');
    const Reading first = parse_number(item.substr(0, dash));
    const Reading last = dash == std::string_view::npos ? first : parse_number(item.substr(dash + 1));
    if (!first.ok() || !last.ok() || last.raw >= kMostCpus) continue;
    for (std::uint64_t cpu = first.raw; cpu <= last.raw; ++cpu) cpus.insert(static_cast<unsigned>(cpu));
  }
  return cpus;
}

// Parses a mask such as "0000,0000ffff".
inline std::set<unsigned> parse_cpu_mask(std::string_view text) {
  std::set<unsigned> cpus;
  for (unsigned first = 0; !text.empty() && first < kMostCpus; text.remove_suffix(1)) {
    const std::size_t digit = std::string_view("0123456789abcdef").find(to_lower(text.back()));
    if (digit == std::string_view::npos) continue;
    for (unsigned bit = 0; bit < 4; ++bit, ++first) {
      if ((digit >> bit & 1) != 0) cpus.insert(first);
    }
  }
  return cpus;
}

}  // namespace hwtap::engine

// Parses the two forms in which the kernel prints a set of CPUs. base/cpu_text.hpp has the list.
#pragma once

#include <set>
#include <string_view>

#include "base/cpu_text.hpp"
#include "engine/decode/numbers.hpp"

namespace hwtap::engine {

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

// Turns the names that kernels and vendors chose into parts of a metric's name.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <string>

#include "base/text.hpp"

namespace hwtap::engine {

constexpr bool is_name_character(char c) { return is_alphanumeric(c) || c == '_' || c == '.'; }

inline std::string sanitized(std::string_view text) {
  std::string name(text);
  std::ranges::replace_if(
      name, [](char c) { return !is_name_character(c); }, '_');
  return name;
}

// Gives `name`, then `name_2`, `name_3` and so on for its repeats.
class UniqueNames {
 public:
  std::string next(const std::string& name) {
    int& uses = uses_[name];
    for (;;) {
      std::string candidate = ++uses == 1 ? name : name + '_' + std::to_string(uses);
      if (taken_.insert(candidate).second) return candidate;
    }
  }

  // A sanitized, unique name for some text. The same text always gets the same name.
  const std::string& for_text(std::string_view text) {
    const auto [place, added] = by_text_.try_emplace(std::string(text));
    if (added) place->second = next(sanitized(text));
    return place->second;
  }

 private:
  std::map<std::string, int> uses_;
  std::set<std::string> taken_;
  std::map<std::string, std::string> by_text_;
};

}  // namespace hwtap::engine

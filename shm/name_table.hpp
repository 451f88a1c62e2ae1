// Looks up the names that drivers give their statistics. A name is found whole, and never by a part of it.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "base/text.hpp"

namespace hwtap {

// Spaces separate the names. Braces expand as in a shell, but do not nest. `#` stands for the number of a
// queue, lane, priority or channel, so "{rx,tx}{,#}_bytes" has rx_bytes and tx12_bytes.
template <class Class>
struct NameRow {
  Class value;
  std::string_view names;
};

template <class Class>
class NameTable {
 public:
  explicit NameTable(std::span<const NameRow<Class>> rows) {
    for (auto [value, names] : rows) {
      while (!names.empty()) add("", take_until(names, ' '), value);
    }
  }

  // A name that is spelled out wins over one with `#`: rx_64_bytes is no queue's bytes.
  std::optional<Class> find(std::string_view name) const {
    if (const auto exact = find_exactly(std::string(name))) return exact;
    std::string all_numbered;
    for (std::size_t next = 0; next < name.size();) {
      if (!is_digit(name[next])) {
        all_numbered += name[next++];
        continue;
      }
      const std::string before(name.substr(0, next));
      while (next < name.size() && is_digit(name[next])) ++next;
      if (const auto found = find_exactly(before + '#' + std::string(name.substr(next)))) return found;
      all_numbered += '#';
    }
    return find_exactly(all_numbered);
  }

 private:
  static std::string_view take_until(std::string_view& text, char end) {
    const std::string_view taken = text.substr(0, text.find(end));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as a name of ours has pairs of braces
  void add(std::string start, std::string_view rest, Class value) {
    start += take_until(rest, '{');
    if (rest.empty()) {
      classes_.try_emplace(std::move(start), value);
      return;
    }
    const std::string listed = std::string(take_until(rest, '}')) + ',';
    for (std::string_view choices = listed; !choices.empty();)
      add(start + std::string(take_until(choices, ',')), rest, value);
  }

  std::optional<Class> find_exactly(const std::string& name) const {
    const auto found = classes_.find(name);
    return found == classes_.end() ? std::nullopt : std::optional(found->second);
  }

  std::unordered_map<std::string, Class> classes_;
};

}  // namespace hwtap

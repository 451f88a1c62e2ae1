#include "shm/support/text.hpp"

#include <algorithm>
#include <numeric>

namespace hwtap {
namespace {

constexpr std::size_t kLongestShown = 200;

// Levenshtein's distance, with a swap of neighbours as one edit.
std::size_t edits(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> old(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), to_lower);
  return lower;
}

std::string printable(std::string_view text) {
  const auto byte = [&](std::size_t i) -> unsigned {
    return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
  };
  // UTF-8 spells the second block of controls C2 80 to C2 9F.
  const auto starts_high_control = [&](std::size_t i) { return byte(i) == 0xc2 && byte(i + 1) >> 5 == 4; };
  std::string safe;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (byte(i) < 0x20 || byte(i) == 0x7f || starts_high_control(i) ||
        (i > 0 && starts_high_control(i - 1))) {
      constexpr std::string_view kHex = "0123456789abcdef";
      safe += {'\\', 'x', kHex[byte(i) >> 4], kHex[byte(i) & 15]};
    } else {
      safe += text[i];
    }
  }
  return safe;
}

std::string quote(std::string_view text) {
  return '\'' + printable(text.substr(0, kLongestShown)) + (text.size() > kLongestShown ? "...'" : "'");
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string text;
  for (const std::string& item : items) {
    if (&item != items.data()) text += separator;
    text += item;
  }
  return text;
}

std::vector<std::string> nearest(std::string_view word, const std::vector<std::string>& candidates,
                                 std::size_t count) {
  const std::string wanted = lower_case(word.substr(0, kLongestShown));
  std::vector<std::pair<std::size_t, std::string>> ranked;
  for (const std::string& candidate : candidates) {
    const std::string lower = lower_case(std::string_view(candidate).substr(0, kLongestShown));
    // A word that is part of a name was more likely cut short than mistyped.
    const bool part = wanted.size() > 3 && lower.find(wanted) != std::string::npos;
    ranked.emplace_back(edits(wanted, lower) * (part ? 1 : 8), candidate);
  }
  std::sort(ranked.begin(), ranked.end());
  std::vector<std::string> best;
  for (std::size_t i = 0; i < std::min(count, ranked.size()); ++i) best.push_back(ranked[i].second);
  return best;
}

}  // namespace hwtap

#include "base/text.hpp"

#include <algorithm>
#include <boost/locale/utf.hpp>
#include <numeric>
#include <optional>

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

// What is escaped besides the bytes that are not UTF-8.
struct Escapes {
  bool controls = false;
  bool lookalikes = false;
};

constexpr std::string_view kHexDigits = "0123456789abcdef";

unsigned byte_at(std::string_view text, std::size_t i) {
  return i < text.size() ? static_cast<unsigned char>(text[i]) : 0;
}

// The length of the UTF-8 character that begins the text, or 0 if no valid one does.
std::size_t character_bytes(std::string_view text) {
  namespace utf = boost::locale::utf;
  const char* next = text.begin();
  const utf::code_point point = utf::utf_traits<char>::decode(next, text.end());
  return point == utf::illegal || point == utf::incomplete ? 0 : next - text.begin();
}

constexpr bool is_low_control(unsigned byte) { return byte < 0x20 || byte == 0x7f; }

// The byte that a leading escape stands for, if with_escapes could have written that escape. Others, such as
// the \x2d in systemd's names, are plain text.
std::optional<unsigned> escape_at(std::string_view text, Escapes escapes) {
  if (text.size() < 4 || !text.starts_with("\\x")) return std::nullopt;
  const std::size_t high = kHexDigits.find(text[2]);
  const std::size_t low = kHexDigits.find(text[3]);
  if (high == std::string_view::npos || low == std::string_view::npos) return std::nullopt;
  const auto byte = static_cast<unsigned>(high << 4 | low);
  if (byte >= 0x80 || byte == '\\' || (escapes.controls && is_low_control(byte))) return byte;
  return std::nullopt;
}

std::string with_escapes(std::string_view text, Escapes escapes) {
  std::string safe;
  while (!text.empty()) {
    const unsigned lead = byte_at(text, 0);
    if (lead >= ' ' && lead <= '~' && lead != '\\') [[likely]] {
      safe += text.front();
      text.remove_prefix(1);
      continue;
    }
    const std::size_t bytes = character_bytes(text);
    const std::string_view character = text.substr(0, std::max<std::size_t>(bytes, 1));
    // UTF-8 spells the second block of controls C2 80 to C2 9F.
    const bool is_control = is_low_control(lead) || (lead == 0xc2 && byte_at(text, 1) < 0xa0);
    if (bytes == 0 || (escapes.controls && is_control) || (escapes.lookalikes && escape_at(text, escapes))) {
      for (const unsigned char byte : character)
        safe += {'\\', 'x', kHexDigits[byte >> 4], kHexDigits[byte & 15]};
    } else {
      safe += character;
    }
    text.remove_prefix(character.size());
  }
  return safe;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), to_lower);
  return lower;
}

std::string valid_utf8(std::string_view text) { return with_escapes(text, {}); }

std::string printable(std::string_view text) { return with_escapes(text, {.controls = true}); }
std::string escaped_name(std::string_view name) { return with_escapes(name, {.lookalikes = true}); }

std::string printable_name(std::string_view name) {
  return with_escapes(name, {.controls = true, .lookalikes = true});
}

std::string unescaped_name(std::string_view text) {
  std::string name;
  while (!text.empty()) {
    const std::optional<unsigned> byte = escape_at(text, {});
    name += byte ? static_cast<char>(*byte) : text.front();
    text.remove_prefix(byte ? 4 : 1);
  }
  return name;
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

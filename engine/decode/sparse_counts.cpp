#include "engine/decode/sparse_counts.hpp"

#include "engine/decode/numbers.hpp"

namespace hwtap::engine {
namespace {

// The kernel gives each count ten characters and a blank. The last blank shows that the last 0 is a whole
// word.
constexpr std::string_view kZeroColumns =
    "          0          0          0          0          0          0          0          0 ";
constexpr std::size_t kColumnBytes = 11;
constexpr std::size_t kZerosAtOnce = kZeroColumns.size() / kColumnBytes;

// As take_unsigned(), and quicker for a word of plain digits.
Reading take_count(std::string_view& text) noexcept {
  constexpr std::size_t kSafeDigits = 18;
  std::size_t start = 0;
  while (start < text.size() && text[start] == ' ') ++start;
  std::size_t end = start;
  std::uint64_t count = 0;
  for (; end < text.size() && is_digit(text[end]); ++end)
    count = count * 10 + static_cast<unsigned>(text[end] - '0');
  if (end == start || end - start > kSafeDigits || (end < text.size() && text[end] != ' '))
    return take_unsigned(text);
  text.remove_prefix(end);
  return {count};
}

}  // namespace

bool take_sparse_counts(std::string_view& text, std::span<const unsigned> cpus,
                        std::vector<CpuCount>& counts) {
  counts.clear();
  for (std::size_t column = 0; column < cpus.size();) {
    if (cpus.size() - column >= kZerosAtOnce && text.starts_with(kZeroColumns)) {
      text.remove_prefix(kZerosAtOnce * kColumnBytes);
      column += kZerosAtOnce;
      continue;
    }
    const Reading reading = take_count(text);
    if (!reading.ok() || reading.raw > INT64_MAX) return false;
    if (reading.raw != 0) counts.push_back({cpus[column], reading.raw});
    ++column;
  }
  return true;
}

}  // namespace hwtap::engine

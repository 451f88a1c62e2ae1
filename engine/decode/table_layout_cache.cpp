#include "engine/decode/table_layout_cache.hpp"

#include <algorithm>
#include <cstring>

#include "base/prefetch.hpp"
#include "base/text.hpp"

namespace hwtap::engine {
namespace {

// Takes blanks, then digits. A newline must lie somewhere ahead.
bool take_number(const char*& at, std::uint64_t& number) noexcept {
  constexpr std::ptrdiff_t kSafeDigits = 19;
  while (*at == ' ') ++at;
  const char* const start = at;
  std::uint64_t sum = 0;
  for (; is_digit(*at); ++at) sum = sum * 10 + static_cast<unsigned>(*at - '0');
  number = sum;
  return at != start && at - start <= kSafeDigits;
}

std::uint64_t word_at(const char* bytes) noexcept {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

bool same(const char* a, const char* b, std::size_t bytes) noexcept {
  std::uint64_t difference = 0;
  if (bytes < 8) {
    for (std::size_t i = 0; i < bytes; ++i) difference |= static_cast<unsigned char>(a[i] ^ b[i]);
  } else {
    for (std::size_t i = 0; i + 8 < bytes; i += 8) difference |= word_at(a + i) ^ word_at(b + i);
    difference |= word_at(a + bytes - 8) ^ word_at(b + bytes - 8);
  }
  return difference == 0;
}

std::size_t next_difference(std::string_view text, const char* other, std::size_t at) noexcept {
  while (at + 8 <= text.size() && word_at(text.data() + at) == word_at(other + at)) at += 8;
  while (at < text.size() && text[at] == other[at]) ++at;
  return at;
}

}  // namespace

void TableLayoutCache::add_text(std::string_view text) {
  if (steps_.empty() || steps_.back().numbers > 0 || steps_.back().skips) steps_.emplace_back();
  steps_.back().text_bytes += static_cast<std::uint32_t>(text.size());
  text_ += text;
}

void TableLayoutCache::add_numbers(std::size_t count) {
  steps_.back().numbers = static_cast<std::uint16_t>(count);
  numbers_.resize(numbers_.size() + count);
}

void TableLayoutCache::warm() const noexcept { prefetch_all(last_, holes_, numbers_); }

bool TableLayoutCache::match(std::string_view text) {
  if (!text.ends_with('\n')) return false;
  if (text.size() == last_.size() && parse_changes(text)) return true;
  const bool matched = parse_all(text);
  last_ = matched ? text : "";
  return matched;
}

// Parses only the holes whose text has changed. False unless every hole is still where it was.
bool TableLayoutCache::parse_changes(std::string_view text) noexcept {
  auto hole = holes_.begin();
  for (std::size_t at = 0; (at = next_difference(text, last_.data(), at)) < text.size(); at = hole->end) {
    while (hole != holes_.end() && hole->end <= at) ++hole;
    if (hole == holes_.end() || at < hole->start) return false;
    const std::string_view field = text.substr(hole->start, hole->end - hole->start);
    // A leading blank may be all that parts this number from the one before.
    if ((field.front() == ' ') != (last_[hole->start] == ' ')) return false;
    if (hole->number == Hole::kSkipped) {
      if (field.find('\n') != std::string_view::npos) return false;
    } else if (const char* end = field.begin();
               !take_number(end, numbers_[hole->number]) || end != field.end()) {
      return false;
    }
    field.copy(&last_[hole->start], field.size());
  }
  return true;
}

bool TableLayoutCache::parse_all(std::string_view text) {
  holes_.clear();
  const char* at = text.begin();
  const char* expected = text_.data();
  const auto offset = [&] { return static_cast<std::uint32_t>(at - text.begin()); };
  std::uint32_t number = 0;
  for (const Step& step : steps_) {
    if (text.end() - at < step.text_bytes || !same(at, expected, step.text_bytes)) return false;
    at += step.text_bytes;
    expected += step.text_bytes;
    if (at == text.end()) return &step == &steps_.back() && step.numbers == 0 && !step.skips;
    for (unsigned i = 0; i < step.numbers; ++i, ++number) {
      const std::uint32_t start = offset();
      if (!take_number(at, numbers_[number])) return false;
      holes_.push_back({start, offset(), number});
    }
    if (step.skips && *at != '\n') {
      if (step.numbers > 0 && *at != ' ') return false;
      const std::uint32_t start = offset();
      at = static_cast<const char*>(std::memchr(at, '\n', text.end() - at));
      holes_.push_back({start, offset(), Hole::kSkipped});
    }
  }
  return false;
}

}  // namespace hwtap::engine

// The text of a table with holes for its numbers. Kernel tables keep their shape from one read to the next,
// so one pass over compact data finds every number, with no lookup and no library call.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "shm/support/prefetch.hpp"
#include "shm/support/text.hpp"

namespace hwtap::engine {

class Stencil {
 public:
  void add_text(std::string_view text) {
    if (steps_.empty() || steps_.back().numbers > 0 || steps_.back().skips) steps_.emplace_back();
    steps_.back().text_bytes += static_cast<std::uint32_t>(text.size());
    text_ += text;
  }

  // Both come after add_text().
  void add_numbers(std::size_t count) { steps_.back().numbers = static_cast<std::uint16_t>(count); }
  void skip_to_newline() { steps_.back().skips = true; }

  void warm() const noexcept { prefetch_all(steps_, text_); }

  // Calls store(number) for each hole in turn. False if the text differs in any way, even a harmless one.
  template <class Store>
  bool match(std::string_view text, Store store) const noexcept {
    // This newline ends every loop below.
    if (!text.ends_with('\n')) return false;
    const char* at = text.begin();
    const char* expected = text_.data();
    for (const Step& step : steps_) {
      if (text.end() - at < step.text_bytes || !same(at, expected, step.text_bytes)) return false;
      at += step.text_bytes;
      expected += step.text_bytes;
      if (at == text.end()) return &step == &steps_.back() && step.numbers == 0 && !step.skips;
      for (unsigned i = 0; i < step.numbers; ++i) {
        while (*at == ' ') ++at;
        const char* const start = at;
        std::uint64_t number = 0;
        for (; is_digit(*at); ++at) number = number * 10 + static_cast<unsigned>(*at - '0');
        if (at == start || at - start > kSafeDigits) return false;
        store(number);
      }
      if (step.skips && *at != '\n') {
        if (step.numbers > 0 && *at != ' ') return false;
        at = static_cast<const char*>(std::memchr(at, '\n', text.end() - at));
      }
    }
    return false;
  }

 private:
  static constexpr std::ptrdiff_t kSafeDigits = 19;

  struct Step {
    std::uint32_t text_bytes = 0;
    std::uint16_t numbers = 0;
    bool skips = false;
  };

  static std::uint64_t word_at(const char* bytes) noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    return word;
  }

  static bool same(const char* a, const char* b, std::size_t bytes) noexcept {
    std::uint64_t difference = 0;
    if (bytes < 8) {
      for (std::size_t i = 0; i < bytes; ++i) difference |= static_cast<unsigned char>(a[i] ^ b[i]);
    } else {
      for (std::size_t i = 0; i + 8 < bytes; i += 8) difference |= word_at(a + i) ^ word_at(b + i);
      difference |= word_at(a + bytes - 8) ^ word_at(b + bytes - 8);
    }
    return difference == 0;
  }

  std::string text_;
  std::vector<Step> steps_;
};

}  // namespace hwtap::engine

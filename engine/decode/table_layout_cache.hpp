// The text of a table with holes for its numbers. Kernel tables keep their shape from one read to the next,
// and most of their numbers too. So a usual read compares the text with the last, and parses only what
// differs.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hwtap::engine {

class TableLayoutCache {
 public:
  static constexpr std::size_t kMostNumbers = UINT16_MAX;  // in one row

  void add_text(std::string_view text);

  // Both come after add_text().
  void add_numbers(std::size_t count);
  void skip_to_newline() { steps_.back().skips = true; }

  // False if the text differs in any way outside the holes, even a harmless one.
  bool match(std::string_view text);

  // Of each hole, after a match.
  std::span<const std::uint64_t> numbers() const noexcept { return numbers_; }

  void warm() const noexcept;

 private:
  struct Step {
    std::uint32_t text_bytes = 0;
    std::uint16_t numbers = 0;
    bool skips = false;
  };

  // Where a number, with the blanks before it, lay in the last text. Or the skipped end of a line.
  struct Hole {
    static constexpr std::uint32_t kSkipped = UINT32_MAX;

    std::uint32_t start;
    std::uint32_t end;
    std::uint32_t number;
  };

  bool parse_changes(std::string_view text) noexcept;
  bool parse_all(std::string_view text);

  std::string text_;
  std::vector<Step> steps_;
  std::string last_;  // empty unless it matched
  std::vector<Hole> holes_;
  std::vector<std::uint64_t> numbers_;
};

}  // namespace hwtap::engine

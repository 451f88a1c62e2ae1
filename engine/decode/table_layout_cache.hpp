// Remembers a table's layout, as fixed text with holes for the numbers. Kernel tables keep their shape from
// one read to the next, and most of their numbers too. So a usual read compares the text with the last, and
// parses only what differs.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace hwtap::engine {

class TableLayoutCache {
 public:
  static constexpr std::size_t kMostNumbers = UINT16_MAX;  // in one row

  // These three describe the layout, from the start of the table to its end.
  void add_text(std::string_view text);

  void add_numbers(std::size_t count);  // after add_text()
  void skip_to_newline() { steps_.back().skips = true; }

  // Parses the table's numbers. False if the text differs in any way outside the holes, even a harmless one.
  bool match(std::string_view text);

  // The table's numbers in file order. Valid after `match()` returns true.
  std::span<const std::uint64_t> numbers() const noexcept { return numbers_; }

  void warm() const noexcept;

 private:
  // Some fixed text, then some numbers, then perhaps the rest of the line.
  struct Step {
    std::uint32_t text_bytes = 0;
    std::uint16_t numbers = 0;
    bool skips = false;
  };

  // Where a number with the blanks before it, or the skipped end of a line, lay in the last text.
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
  std::string last_;  // the last text, if it matched
  std::vector<Hole> holes_;
  std::vector<std::uint64_t> numbers_;
};

}  // namespace hwtap::engine

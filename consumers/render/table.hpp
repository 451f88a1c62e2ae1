// Aligned columns for a terminal. Whatever a cell holds, it cannot drive the terminal.
#pragma once

#include <string>
#include <vector>

namespace hwtap::render {

// Both count UTF-8 characters. Text that has been cut ends in a tilde.
std::size_t width_of(std::string_view text);
std::string cut_to(std::string_view text, std::size_t width);

// The text in lines of at most `width` characters, each with its line end. Lines after the first begin with
// `indent`. A number stays with its unit.
std::string wrapped(std::string_view text, std::size_t width, std::string_view indent);

class Table {
 public:
  enum class Align { left, right };

  struct Heading {
    Heading(const char* words, Align side = Align::left) : text(words), align(side) {}

    std::string text;
    Align align;
  };

  explicit Table(const std::vector<Heading>& headings);

  void add(std::vector<std::string> cells);

  // The headings, then each row. A column that is empty in every row is left out.
  std::vector<std::string> lines() const;

  // The lines as one text, or nothing if the table has no rows.
  std::string text(const std::string& indent = "") const;

 private:
  std::vector<Align> aligns_;
  std::vector<std::vector<std::string>> rows_;
};

inline Table::Heading right_aligned(const char* text) { return {text, Table::Align::right}; }

}  // namespace hwtap::render

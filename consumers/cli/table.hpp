// Aligned columns for a terminal. Whatever a cell holds, it cannot drive the terminal.
#pragma once

#include <string>
#include <vector>

namespace hwtap::cli {

class Table {
 public:
  enum class Align { left, right };

  struct Heading {
    std::string text;
    Align align = Align::left;
  };

  explicit Table(const std::vector<Heading>& headings);

  void add(std::vector<std::string> cells);

  // The headings, then each row. A column that is empty in every row is left out.
  std::vector<std::string> lines() const;

 private:
  std::vector<Align> aligns_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace hwtap::cli

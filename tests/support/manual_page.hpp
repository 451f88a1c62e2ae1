// A page of the manual, as its prose and its blocks of code.
#pragma once

#include <cctype>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/text.hpp"
#include "tests/support/process.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::test {

inline Words lines_in(const std::string& text) {
  Words lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

struct CodeBlock {
  std::string language;
  std::string heading;  // the last before it
  Words lines;

  // Without indentation, blank lines, and the "..." that stands for lines left out.
  Words quoted_lines() const {
    Words quoted;
    for (const std::string& line : lines) {
      if (!trim(line).empty() && trim(line) != "...") quoted.emplace_back(trim(line));
    }
    return quoted;
  }
};

struct ManualPage {
  explicit ManualPage(const std::filesystem::path& path) {
    bool in_block = false;
    std::string heading;
    for (const std::string& line : lines_in(contents(SOURCE_DIR / path))) {
      if (line.starts_with("```")) {
        in_block = !in_block;
        if (in_block) blocks.push_back({line.substr(3), heading});
      } else {
        if (!in_block && line.starts_with('#')) heading = line.substr(line.find(' ') + 1);
        (in_block ? blocks.back().lines : prose).push_back(line);
      }
    }
  }

  // As GitHub makes them from the headings.
  std::set<std::string> anchors() const {
    std::set<std::string> all;
    for (const std::string& line : prose) {
      if (!line.starts_with('#')) continue;
      std::string anchor;
      for (const unsigned char letter : line.substr(line.find(' ') + 1)) {
        if (std::isalnum(letter) != 0 || letter == '-' || letter == '_')
          anchor += static_cast<char>(std::tolower(letter));
        if (letter == ' ') anchor += '-';
      }
      all.insert(anchor);
    }
    return all;
  }

  Words prose;
  std::vector<CodeBlock> blocks;
};

}  // namespace hwtap::test

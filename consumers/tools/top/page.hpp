// Lines of styled text, independent of any terminal. Control characters in the text are escaped.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "consumers/tools/top/snapshot.hpp"

namespace hwtap::top {

enum class Style { plain, heading, faint, good, warning, alarm };

struct Span {
  std::string text;
  Style style = Style::plain;
};

struct Column {
  const char* heading;
  int width = 0;
};

// The part of a page that will be seen.
struct Window {
  int columns = 80;
  std::size_t first_line = 0;
  std::size_t lines = SIZE_MAX / 2;
  bool unicode = false;
};

// Widths are in columns: positive to align left, negative to align right, and 0 for as many as it takes.
// Text on the left is cut to its width. A space follows each part.
class Line {
 public:
  explicit Line(bool unicode) : unicode_(unicode) {}

  Line& text(std::string_view text, int width = 0, Style style = Style::plain);
  Line& text(const Span& span) { return text(span.text, 0, span.style); }
  Line& heading(std::string_view words, int width = 0) { return text(words, width, Style::heading); }
  Line& headings(std::initializer_list<Column> columns);

  // Shows "stale" or "-" where there is no number. A unit that ends "/s" is that of a rate, "share" is a
  // percentage, and "count" has every digit.
  Line& figure(Figure figure, std::string_view unit, int width = 0);
  Line& figure(Figure figure, std::string (*format)(double), int width = 0);

  // "NAME FIGURE", or nothing where the machine has no such metric.
  Line& item(std::string_view name, Figure figure, std::string_view unit);

  Line& bar(Figure share, int width);

  // A sparkline that ends at column 80. Its scale runs from 0 to `top`, or to the highest level if that is
  // more.
  Line& spark(const History& history, double top = 0);

  // Pads up to a column.
  Line& tab(int column);

  const std::vector<Span>& spans() const { return spans_; }
  std::string plain() const;

 private:
  void add(std::string text, Style style);

  bool unicode_;
  std::vector<Span> spans_;
  int columns_ = 0;
};

class Page {
 public:
  explicit Page(Window window) : window_(window) {}

  Line& line() { return lines_.emplace_back(window_.unicode); }

  // Wraps the text over as many lines as it takes.
  void paragraph(std::string_view text, Style style);

  // Where none of the next `count` lines would be seen, adds them empty, so that the caller need not fill
  // them in.
  bool skip(std::size_t count = 1);

  // The lines so far stay in place while the rest scroll.
  void pin() { pinned_ = lines_.size(); }

  // What a name's column may grow by, on a terminal wider than 80.
  int spare_columns() const { return std::max(window_.columns - 80, 0); }

  std::size_t pinned() const { return pinned_; }
  const std::deque<Line>& lines() const { return lines_; }

 private:
  Window window_;
  std::deque<Line> lines_;
  std::size_t pinned_ = 0;
};

}  // namespace hwtap::top

#include "consumers/render/quoting.hpp"

#include <boost/locale/utf.hpp>

#include "base/text.hpp"

namespace hwtap::render {

std::string csv_text(std::string_view text) {
  std::string cell = printable(text);
  // A spreadsheet runs a cell that begins like a formula, quoted or not, and some trim it first.
  if (trim(cell).find_first_of("=+-@") == 0) cell.insert(0, 1, '\'');
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string html_text(std::string_view text) {
  using Utf8 = boost::locale::utf::utf_traits<char>;
  const std::string valid = printable(text);
  std::string safe;
  for (auto next = valid.begin(); next != valid.end();) {
    const boost::locale::utf::code_point point = Utf8::decode_valid(next);
    if (point > '~' || std::string_view("<>&\"'").find(static_cast<char>(point)) != std::string_view::npos) {
      safe += "&#" + std::to_string(point) + ';';
    } else {
      safe += static_cast<char>(point);
    }
  }
  return safe;
}

}  // namespace hwtap::render

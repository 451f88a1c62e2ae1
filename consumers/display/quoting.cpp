#include "consumers/display/quoting.hpp"

#include <boost/locale/utf.hpp>
#include <cmath>

#include "base/text.hpp"
#include "consumers/display/units.hpp"

namespace hwtap::display {
namespace {

namespace utf = boost::locale::utf;

// Each byte that is not UTF-8 comes as the four characters of its escape.
template <class Take>
void each_character(std::string_view text, Take take) {
  for (const char* next = text.begin(); next != text.end();) {
    const char* start = next;
    const utf::code_point point = utf::utf_traits<char>::decode(next, text.end());
    if (point != utf::illegal && point != utf::incomplete) {
      take(point);
      continue;
    }
    next = start + 1;
    for (const char c : printable({start, 1})) take(static_cast<utf::code_point>(c));
  }
}

}  // namespace

std::string json_text(std::string_view text) {
  std::string quoted = "\"";
  each_character(text, [&](utf::code_point point) {
    if (point == '"' || point == '\\') quoted += '\\';
    if (point >= ' ' && point <= '~' && point != '<') {
      quoted += static_cast<char>(point);
      return;
    }
    std::u16string units;
    utf::utf_traits<char16_t>::encode(point, std::back_inserter(units));
    for (const char16_t unit : units) {
      quoted += "\\u";
      for (int shift = 12; shift >= 0; shift -= 4) quoted += "0123456789abcdef"[unit >> shift & 15];
    }
  });
  return quoted + '"';
}

std::string json_number(double number) { return std::isfinite(number) ? exact(number) : "null"; }

std::string identity_members(const shm::Metric& metric) {
  std::string labels;
  for (const shm::Label& label : metric.labels)
    labels += (labels.empty() ? "" : ",") + json_text(label.key) + ':' + json_text(escaped_name(label.value));
  return "\"name\":" + json_text(metric.name) + ",\"labels\":{" + labels + '}';
}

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
  std::string safe;
  each_character(printable(text), [&](utf::code_point point) {
    if (point > '~' || std::string_view("<>&\"'").find(static_cast<char>(point)) != std::string_view::npos) {
      safe += "&#" + std::to_string(point) + ';';
    } else {
      safe += static_cast<char>(point);
    }
  });
  return safe;
}

}  // namespace hwtap::display

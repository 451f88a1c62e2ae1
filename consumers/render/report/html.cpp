#include "consumers/render/report/html.hpp"

#include <fmt/format.h>

#include "consumers/render/quoting.hpp"

namespace hwtap::render {
namespace {

std::string row_html(const char* tag, const Cells& cells) {
  std::string html = "<tr>";
  for (const std::string& cell : cells) html += element(tag, cell);
  return html + "</tr>\n";
}

}  // namespace

std::string element(const char* tag, std::string_view text, std::string_view css_class) {
  return fmt::format("<{0}{1}>{2}</{0}>", tag,
                     css_class.empty() ? "" : fmt::format(" class=\"{}\"", css_class),
                     html_text(text.substr(0, kLongestCell)));
}

std::string left_out_html(std::size_t count) {
  return count == 0 ? "" : fmt::format("<p class=\"hint\">{} more are in the output of --json.</p>\n", count);
}

std::string table_html(const Cells& headings, const std::vector<Cells>& rows, std::size_t left_out) {
  return bounded(
      rows, [](const Cells& cells) { return row_html("td", cells); },
      ("<table>" + row_html("th", headings)).c_str(), "</table>\n", left_out);
}

}  // namespace hwtap::render

// The pieces that a report's sections are made of. Each escapes its text, and has a bounded size.
#pragma once

#include <string>
#include <vector>

#include "consumers/render/phrases.hpp"

namespace hwtap::render {

inline constexpr std::size_t kMostSectionBytes = 400'000;
inline constexpr std::size_t kLongestCell = 2000;

std::string element(const char* tag, std::string_view text, std::string_view css_class = "");

// Says how many items had no room, if any had none.
std::string left_out_html(std::size_t count);

// The HTML of as many items as fit a section, and a count of the rest. The caller has dropped `left_out`.
template <class Items, class ToHtml>
std::string bounded(const Items& items, ToHtml to_html, const char* before, const char* after,
                    std::size_t left_out = 0, std::size_t most_bytes = kMostSectionBytes) {
  std::string html = before;
  std::size_t shown = 0;
  for (auto item = items.begin(); item != items.end() && html.size() < most_bytes; ++item, ++shown)
    html += to_html(*item);
  return html + after + left_out_html(left_out + items.size() - shown);
}

std::string table_html(const Cells& headings, const std::vector<Cells>& rows, std::size_t left_out = 0);

}  // namespace hwtap::render

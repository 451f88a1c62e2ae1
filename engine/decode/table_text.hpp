// Rules for damaged text that every reader of a kernel table shares. The kernel makes a table a piece at a
// time, and lxcfs makes its own copy of some, so a table can be cut short or hold one row twice.
#pragma once

#include <string_view>

namespace hwtap::engine {

// Leaves out a last line that has no newline, since it may have lost digits.
inline std::string_view whole_lines(std::string_view text) noexcept {
  return text.substr(0, text.rfind('\n') + 1);
}

// Decides between two rows of one table that have the same key. The repeat was made later, so it replaces the
// earlier row, unless it is damaged or is a placeholder of zeros. `numbers` is the text of the repeat's
// counts.
inline bool repeat_replaces_earlier(std::string_view numbers, bool is_damaged = false) noexcept {
  return !is_damaged && numbers.find_first_of("123456789") != std::string_view::npos;
}

}  // namespace hwtap::engine

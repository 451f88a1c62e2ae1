// Text from users and devices, made safe for CSV and for HTML. A name goes through escaped_name()
// first, unless it is a metric's full name, which has escapes of its own.
#pragma once

#include <string>
#include <string_view>

namespace hwtap::render {

// One cell, which no spreadsheet takes for a formula.
std::string csv_text(std::string_view text);

std::string html_text(std::string_view text);

}  // namespace hwtap::render

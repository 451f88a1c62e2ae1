// Text from users and devices, made safe for each kind of output. A name goes through escaped_name()
// first, unless it is a metric's full name, which has escapes of its own.
#pragma once

#include <string>
#include <string_view>

#include "shm/metric.hpp"

namespace hwtap::display {

// In quotes, and all ASCII. It is safe inside an HTML script element too.
std::string json_text(std::string_view text);

// Null if it is not finite.
std::string json_number(double number);

// "name":...,"labels":{...}. Objects are put together as text, since no JSON library holds a 64-bit count
// times its scale exactly.
std::string identity_members(const shm::Metric& metric);

// One cell, which no spreadsheet takes for a formula.
std::string csv_text(std::string_view text);

std::string html_text(std::string_view text);

}  // namespace hwtap::display

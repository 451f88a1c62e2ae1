// The tables of metrics in a summary's text, which must fit a terminal.
#pragma once

#include "consumers/model/summary.hpp"
#include "consumers/render/table.hpp"

namespace hwtap::render {

inline constexpr std::size_t kSummaryColumns = 100;

// The text as lines for a terminal, of which those after the first are indented.
std::string paragraph(const std::string& text, std::string_view indent = "  ");

// The metric's name without the labels that only repeat which GPU or FPGA it is. It is still a pattern for
// it.
std::string short_name(const shm::Metric& metric);

// A table whose column `column` has metrics' names, fitted to kSummaryColumns: a name that is too long for
// that takes a line of its own.
std::string fitted_table(const std::vector<Table::Heading>& headings,
                         std::vector<std::vector<std::string>> rows, std::size_t column);

// Up to `most` rows, and a count of the rest. `repeats` adds each one's spread, and may be null.
std::string metrics_table(std::vector<const model::Figures*> rows, std::size_t most,
                          const model::Repeats* repeats);

// "... and 3 more", or nothing if all were shown.
std::string more_text(std::size_t all, std::size_t shown);

// "4.50 %", the standard deviation as a share of the mean. Empty if there is none.
std::string variation_text(const model::Variation& spread);

}  // namespace hwtap::render

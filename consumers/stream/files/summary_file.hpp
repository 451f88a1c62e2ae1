// Reads a summary's JSON an item at a time, so that what a comparison does not need takes no memory.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>

namespace hwtap::stream {

using TakeItem = std::function<void(const nlohmann::json&)>;

// Gives each item of `metrics`, and of the two lists of findings, to its function. Returns `seconds`.
// Throws if the file is no summary, or is over a limit.
double read_summary(const std::string& path, const TakeItem& metric, const TakeItem& finding,
                    const TakeItem& not_checked);

}  // namespace hwtap::stream

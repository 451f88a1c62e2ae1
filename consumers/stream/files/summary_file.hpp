// Reads a summary's JSON an item at a time, so that what a comparison does not need takes no memory.
#pragma once

#include <functional>
#include <map>
#include <nlohmann/json.hpp>

namespace hwtap::stream {

using TakeItem = std::function<void(const nlohmann::json&)>;

// What to do with the members of a summary, by name.
struct SummaryMembers {
  std::map<std::string, TakeItem> lists;  // each item, which is an object, goes to the function
  std::map<std::string, TakeItem> objects;
  std::map<std::string, double*> numbers;         // left as they are if the member is no number
  std::map<std::string, std::uint64_t*> lengths;  // of lists, whose items may be of any size
};

// Returns `seconds`. Throws if the file is no summary, or is over a limit.
double read_summary(const std::string& path, const SummaryMembers& wanted);

}  // namespace hwtap::stream

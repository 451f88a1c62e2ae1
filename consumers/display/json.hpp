// Puts JSON together as text.
#pragma once

#include "consumers/display/quoting.hpp"

namespace hwtap::display {

class JsonObject {
 public:
  JsonObject() = default;
  explicit JsonObject(const shm::Metric& metric) : members_(identity_members(metric)) {}

  JsonObject& raw(std::string_view key, std::string_view json) {
    members_.append(members_.empty() ? "" : ",").append(json_text(key)).append(":").append(json);
    return *this;
  }

  JsonObject& text(std::string_view key, std::string_view value) { return raw(key, json_text(value)); }
  JsonObject& number(std::string_view key, double value) { return raw(key, json_number(value)); }
  JsonObject& count(std::string_view key, std::uint64_t value) { return raw(key, std::to_string(value)); }
  JsonObject& flag(std::string_view key, bool value) { return raw(key, value ? "true" : "false"); }

  std::string done() const { return '{' + members_ + '}'; }

 private:
  std::string members_;
};

// An item that `to_json` makes nothing of is left out. Objects get a line each.
template <class Items, class ToJson>
std::string json_list(const Items& items, ToJson to_json) {
  std::string list;
  for (const auto& item : items) {
    const std::string& json = to_json(item);
    if (!json.empty())
      list.append(list.empty() ? "" : ",").append(json.starts_with('{') ? "\n" : "").append(json);
  }
  return '[' + list + ']';
}

}  // namespace hwtap::display

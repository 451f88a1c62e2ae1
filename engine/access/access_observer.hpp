// For a capture: hears of each path that is looked at or read.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hwtap::engine {

class AccessObserver {
 public:
  // Null but in a capture, which sets it before there is a second thread.
  static inline AccessObserver* present_one = nullptr;

  static void tell(const std::string& path, std::optional<std::string_view> content = std::nullopt) {
    if (present_one != nullptr) [[unlikely]]
      present_one->saw(path, content);
  }

  virtual ~AccessObserver() = default;
  virtual void saw(const std::string& path, std::optional<std::string_view> content) = 0;
};

}  // namespace hwtap::engine

// Lets `hwtapd capture` learn each path that a source looks at or reads.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hwtap::engine {

class AccessObserver {
 public:
  // Set only by `hwtapd capture`, before any thread starts, so reading it needs no lock.
  static inline AccessObserver* active = nullptr;

  static void tell(const std::string& path, std::optional<std::string_view> content = std::nullopt) {
    if (active != nullptr) [[unlikely]]
      active->saw(path, content);
  }

  virtual ~AccessObserver() = default;

  // `content` is nothing if the path was only looked at. Any thread may call this.
  virtual void saw(const std::string& path, std::optional<std::string_view> content) = 0;
};

}  // namespace hwtap::engine

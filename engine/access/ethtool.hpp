// An interface's statistics through SIOCETHTOOL. The class makes only requests that read.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace hwtap::engine {

// Each call returns 0 or an errno. EAGAIN means that the number of statistics has changed.
class Ethtool {
 public:
  static constexpr std::uint32_t kMostStatistics = 65536;

  explicit Ethtool(std::string interface);
  Ethtool(const Ethtool&) = delete;
  Ethtool& operator=(const Ethtool&) = delete;
  ~Ethtool();

  // The interface's index, or 0 if there is no such interface.
  unsigned index() const noexcept;

  int count(std::uint32_t& count) const noexcept;
  int names(std::vector<std::string>& names);

  // One value for each name from the last names(). The span is valid until the next call.
  int values(std::span<const std::uint64_t>& values) noexcept;

 private:
  int request(void* buffer) const noexcept;
  bool reserve(std::size_t bytes) noexcept;

  std::string interface_;
  Descriptor socket_;
  std::uint32_t count_ = 0;
  void* pages_ = nullptr;
  std::size_t bytes_ = 0;  // of the mapping, including its guard page
};

}  // namespace hwtap::engine

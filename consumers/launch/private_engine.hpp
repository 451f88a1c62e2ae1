// An hwtapd for this process alone. It ends, and removes its segment, when this object or this process does.
#pragma once

#include <sys/types.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "shm/support/descriptor.hpp"

namespace hwtap::launch {

// The engine has already said why, on standard error.
class EngineRefused : public std::runtime_error {
 public:
  explicit EngineRefused(int status) : std::runtime_error("hwtapd did not start"), status_(status) {}
  int status() const noexcept { return status_; }

 private:
  int status_;
};

class PrivateEngine {
 public:
  // Returns once the engine is ready. `options` are hwtapd's.
  explicit PrivateEngine(const std::vector<std::string>& options);
  PrivateEngine(const PrivateEngine&) = delete;
  PrivateEngine& operator=(const PrivateEngine&) = delete;
  ~PrivateEngine();

  const std::string& segment() const noexcept { return segment_; }

 private:
  std::string segment_;
  std::string lock_;
  pid_t pid_ = 0;
  Descriptor input_;
  Descriptor output_;
};

}  // namespace hwtap::launch

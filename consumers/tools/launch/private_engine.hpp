// An hwtapd for this process alone. It ends, and removes its segment, when this object or this process does.
// No signal but SIGKILL ends it sooner.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace hwtap::launch {

// hwtapd exited as it started, and has already said why, on standard error.
class EngineRefused : public std::runtime_error {
 public:
  explicit EngineRefused(int status) : std::runtime_error("hwtapd did not start"), status_(status) {}
  int status() const noexcept { return status_; }

 private:
  int status_;
};

class PrivateEngine {
 public:
  // Returns once the engine is ready. `options` are hwtapd's. Beside a command, the engine keeps less history
  // where scratch space is short, since the command may need that space.
  PrivateEngine(const std::vector<std::string>& options, bool beside_a_command);
  ~PrivateEngine();

  const std::string& segment() const noexcept { return segment_; }
  pid_t pid() const noexcept { return pid_; }

  // Throws if the engine's threads take too much of the limit on processes, which `whose_limit` names in the
  // message.
  void require_spare_tasks(const std::string& whose_limit);

  // Asks the engine to move off these CPUs, if it is on any.
  void keep_off(const std::set<unsigned>& cpus);

  // The CPU that the engine samples on, once it has answered every keep_off(). Nothing before the first, or
  // if an answer does not come in this time.
  std::optional<unsigned> cpu(std::chrono::milliseconds patience);

  // Tells the engine to end, so that it does while this process has other work.
  void dismiss() noexcept { input_.reset(); }

 private:
  void end();

  bool may_crowd_command_;
  std::string segment_;
  pid_t pid_ = 0;
  Descriptor input_;
  Descriptor output_;
  int unanswered_ = 0;
  std::optional<unsigned> cpu_;
};

}  // namespace hwtap::launch

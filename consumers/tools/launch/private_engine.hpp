// An hwtapd for this process alone. It ends, and removes its segment, when this object or this process does.
// No signal but SIGKILL ends it sooner.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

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
  // Returns once the engine is ready. `options` are hwtapd's. Beside a command, which may need the room, it
  // keeps less history where there is little.
  explicit PrivateEngine(const std::vector<std::string>& options, bool beside_a_command = false);
  PrivateEngine(const PrivateEngine&) = delete;
  PrivateEngine& operator=(const PrivateEngine&) = delete;
  ~PrivateEngine();

  const std::string& segment() const noexcept { return segment_; }
  pid_t pid() const noexcept { return pid_; }

  // Throws if its threads take too much of the limit on processes, which `whose_limit` names in the message.
  void require_spare_tasks(const std::string& whose_limit);

  // Asks it to move off these CPUs, if it is on any.
  void keep_off(const std::set<unsigned>& cpus);

  // A CPU on which it has had to stay, though it was asked to keep off. It waits briefly for the answers.
  std::optional<unsigned> shared_cpu();

 private:
  void take_answers(int patience_ms);
  void end();

  bool may_crowd_command_;
  std::string segment_;
  std::string lock_;
  pid_t pid_ = 0;
  Descriptor input_;
  Descriptor output_;
  int unanswered_ = 0;
  std::optional<unsigned> shared_cpu_;
};

}  // namespace hwtap::launch

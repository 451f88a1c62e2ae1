// Runs each repeat of a command in a copy of this process as it was started, so that every repeat begins
// alike.
#pragma once

#include <functional>

#include "consumers/tools/launch/command.hpp"

namespace hwtap::launch {

class RepeatProcess {
 public:
  // Construct it first, as Command requires. It notes the signals' settings, which run() changes.
  explicit RepeatProcess(std::vector<std::string> words);

  // Calls `repeat` in a child, which ends as that returns or throws. Signals reach the child meanwhile.
  Ending run(const std::function<Ending()>& repeat);

  // Whether a signal has asked for an end, even one that the command survived.
  bool was_interrupted() const;

 private:
  [[noreturn]] void be_child(pid_t parent, const std::function<Ending()>& repeat) const;

  std::vector<std::string> words_;
  sigset_t mask_{};
  std::array<struct sigaction, NSIG> actions_{};
  bool was_interrupted_ = false;
};

}  // namespace hwtap::launch

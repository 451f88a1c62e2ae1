// Makes this process stand for its child: each signal reaches the child once, and when it stops, so does
// this.
#pragma once

#include <chrono>
#include <csignal>
#include <deque>
#include <optional>

#include "consumers/tools/launch/group_witness.hpp"

namespace hwtap::launch {

class SignalRelay {
 public:
  SignalRelay(pid_t command, const std::vector<std::string>& words);

  // Blocks every signal, for good: once the command has ended, there is still its summary to write. Should
  // this process then crash, it waits for the command and ends as that does, with `least_status` or more.
  void take_over(int least_status);

  // True once the command has ended. It is not reaped.
  bool await_end(std::chrono::nanoseconds patience);

  // As waitpid gives it.
  int reap() const;

 private:
  struct Held {
    siginfo_t signal;
    std::int64_t sent_after_ns;
    std::int64_t due_ns;
  };

  void hold(const siginfo_t& signal);
  void pass_on(const Held& held);
  void stop_with_command();

  pid_t command_;
  std::optional<GroupWitness> witness_;
  std::deque<Held> held_;
  std::int64_t quiet_ns_ = 0;  // when no signal was last seen to be pending
  bool has_changed_ = true;    // the command may have ended or stopped
};

// Ends this process by that signal, with no core. It returns only where the kernel forbids that, as to pid 1.
void die_of(int number) noexcept;

}  // namespace hwtap::launch

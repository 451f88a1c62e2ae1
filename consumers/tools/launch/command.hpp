// The user's command, run as a child. It starts with what this process was given, as if by exec.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "consumers/tools/launch/signal_relay.hpp"

namespace hwtap::launch {

// With a shell's exit status: 127 if there is no such command, and otherwise 126.
class CannotRun : public std::runtime_error {
 public:
  CannotRun(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  int status() const noexcept { return status_; }

 private:
  int status_;
};

// For the error that exec gave.
CannotRun cannot_run(const std::string& program, int error);

struct Ending {
  int status = 0;  // the exit status, or 128 plus the signal
  int signal = 0;
};

class Command {
 public:
  // Make it first, while this process is as it was started and has used up nothing. The child waits for
  // start(). If no child can be spared, this process warns and becomes the command.
  // With no words it stands for a run that lasts until a signal asks for its end.
  explicit Command(std::vector<std::string> words);
  Command(const Command&) = delete;
  Command& operator=(const Command&) = delete;
  ~Command();

  // From here on no signal ends this process. `least_status` is for a crash: see SignalRelay.
  void take_signals(int least_status);

  // `environment` has NAME=VALUE items, which replace this process's own.
  void start(const std::vector<std::string>& environment);
  bool has_started() const { return !gate_; }

  bool await_end(std::chrono::nanoseconds patience);

  // 0 with no words. It can be asked about until reap().
  pid_t pid() const { return pid_; }

  Ending reap();

 private:
  void fork_child();

  std::vector<std::string> words_;
  pid_t pid_ = 0;
  Descriptor gate_;
  std::optional<SignalRelay> relay_;
};

// As exec takes them.
std::vector<char*> pointers_to(std::vector<std::string>& words);

}  // namespace hwtap::launch

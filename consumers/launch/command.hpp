// The user's command, run as a child. Signals that come to this process are passed on to it.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace hwtap::launch {

// With a shell's exit status: 127 if there is no such command, and otherwise 126.
class CannotRun : public std::runtime_error {
 public:
  CannotRun(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  int status() const noexcept { return status_; }

 private:
  int status_;
};

class Command {
 public:
  // Blocks the signals, for good: once the command has ended, there is still its summary to write.
  Command();

  // `environment` has NAME=VALUE items, which replace this process's own.
  void start(std::vector<std::string> words, std::vector<std::string> environment);

  // True once the command has ended, or with none, once a signal has asked us to.
  bool await_end(std::chrono::nanoseconds patience);

  // It can be asked about until reap().
  pid_t pid() const { return pid_; }

  // The exit status, or 128 plus the signal that killed it.
  int reap() const;

 private:
  sigset_t taken_{};
  sigset_t before_{};
  pid_t pid_ = 0;
};

// As exec takes them.
std::vector<char*> pointers_to(std::vector<std::string>& words);

}  // namespace hwtap::launch

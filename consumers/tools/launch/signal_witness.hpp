// A signal does not say whether it was sent to one process or to its whole group. The witness is an idle
// child in the same group: a signal that reaches the witness too has already reached the command.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace hwtap::launch {

class SignalWitness {
 public:
  // `words` are the command's, which end this process's arguments. Throws if it cannot fork.
  SignalWitness(pid_t command, const std::vector<std::string>& words);
  ~SignalWitness();

  pid_t pid() const { return pid_; }

  bool was_sent(int number, pid_t sender, std::int64_t since_ns);

  // While `on`, the witness sends this process SIGCONT whenever the command is not stopped.
  void wake_us_with_command(bool on);

 private:
  struct Sighting {
    int number;  // 0 ends an answer
    pid_t sender;
    std::int64_t time_ns;
  };

  [[noreturn]] static void serve(int socket, pid_t command);
  void catch_up();

  pid_t pid_ = 0;
  Descriptor socket_;
  int unanswered_ = 0;
  std::vector<Sighting> seen_;
};

}  // namespace hwtap::launch

// A signal does not say whether it was sent to one process or to its whole group. This idle child, in the
// same group, tells them apart: what it was sent too, the command already has.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace hwtap::launch {

class GroupWitness {
 public:
  // `words` are the command's, and end this process's arguments. Throws if there can be no child.
  GroupWitness(pid_t command, const std::vector<std::string>& words);
  GroupWitness(const GroupWitness&) = delete;
  GroupWitness& operator=(const GroupWitness&) = delete;
  ~GroupWitness();

  pid_t pid() const { return pid_; }

  bool was_sent(int number, pid_t sender, std::int64_t since_ns);

  // While it is on, the witness continues this process whenever the command is not stopped.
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

// A clean exit for a tool whose input is too large for memory.
#pragma once

#include <unistd.h>

#include <new>
#include <string>

namespace hwtap {

// From here on, running out of memory writes this line and ends the process with status 1. An exception would
// abort it instead, if it met a noexcept function or a destructor that allocates, as the JSON library's do.
inline void exit_if_memory_runs_out(const std::string& message) {
  static std::string line;
  line = message + '\n';
  std::set_new_handler([] {
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, line.data(), line.size());
    _exit(1);
  });
}

}  // namespace hwtap

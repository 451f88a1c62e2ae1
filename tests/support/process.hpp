// Programs run by tests and benchmarks. Each dies with its parent.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace hwtap::test {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

struct Outcome {
  int status = -1;  // 128 + N after signal N
  std::string out;
  std::string err;
};

class Process {
 public:
  // `prepare` runs in the child, before the program.
  explicit Process(const Words& words, const std::function<void()>& prepare = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }

  // After SIGSTOP, every thread has stopped by the time this returns.
  void signal(int number) const;

  // The next line of standard output. Nothing at its end, or after a minute.
  std::optional<std::string> line();

  Outcome wait();

 private:
  bool read_more();

  pid_t pid_ = 0;
  Descriptor out_;
  Descriptor err_;
  std::string unread_;
};

inline Outcome run(const Words& words, const std::function<void()>& prepare = {}) {
  return Process(words, prepare).wait();
}

// The text with each line end, and the blanks that follow it, as one blank.
std::string unwrapped(const std::string& text);

// Waits for a condition, for so long that only a fault makes it give up.
bool eventually(const std::function<bool()>& condition);

}  // namespace hwtap::test

#include "tests/support/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <chrono>
#include <csignal>
#include <stdexcept>
#include <thread>

namespace hwtap::test {

using namespace std::chrono_literals;

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Process::Process(const Words& words, const std::function<void()>& prepare)
    : err_(memfd_create("stderr", MFD_CLOEXEC)) {
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = const_cast<char*>(words[i].c_str());
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("no pipe");
  out_ = Descriptor(ends[0]);
  const Descriptor to(ends[1]);
  pid_ = fork();
  if (pid_ < 0) throw std::runtime_error("no process");
  if (pid_ > 0) return;
  dup2(to.get(), STDOUT_FILENO);
  dup2(err_.get(), STDERR_FILENO);
  if (prepare) prepare();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  execvp(argv[0], argv.data());
  _exit(127);
}

Process::~Process() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const {
  if (pid_ == 0) return;
  kill(pid_, number);
  siginfo_t change{};
  if (number == SIGSTOP) waitid(P_PID, pid_, &change, WSTOPPED | WEXITED | WNOWAIT);
}

bool Process::read_more() {
  pollfd readable{out_.get(), POLLIN};
  if (poll(&readable, 1, 60'000) <= 0) {
    signal(SIGKILL);
    return false;
  }
  std::array<char, 4096> chunk{};
  const ssize_t count = read(out_.get(), chunk.data(), chunk.size());
  if (count > 0) unread_.append(chunk.data(), count);
  return count > 0;
}

std::optional<std::string> Process::line() {
  while (unread_.find('\n') == std::string::npos) {
    if (!read_more()) return std::nullopt;
  }
  std::string first = unread_.substr(0, unread_.find('\n'));
  unread_.erase(0, first.size() + 1);
  return first;
}

Outcome Process::wait() {
  while (read_more()) {
  }
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  std::string err(lseek(err_.get(), 0, SEEK_END), '\0');
  if (pread(err_.get(), err.data(), err.size(), 0) < 0) err.clear();
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), std::exchange(unread_, {}), err};
}

std::string unwrapped(const std::string& text) {
  std::string line;
  for (std::size_t i = 0; i < text.size(); ++i) {
    line += text[i] == '\n' ? ' ' : text[i];
    if (text[i] == '\n') i = std::min(text.find_first_not_of(' ', i + 1), text.size()) - 1;
  }
  return line;
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 60s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(2ms);
  }
  return true;
}

}  // namespace hwtap::test

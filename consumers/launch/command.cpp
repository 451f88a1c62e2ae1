#include "consumers/launch/command.hpp"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "shm/clock.hpp"
#include "shm/support/error.hpp"
#include "shm/support/text.hpp"

namespace hwtap::launch {

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) pointers[i] = words[i].data();
  return pointers;
}

Command::Command() {
  sigemptyset(&taken_);
  for (const int number : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaddset(&taken_, number);
  // A write that fails must be an error that we can report, and not our end.
  sigset_t blocked = taken_;
  for (const int number : {SIGPIPE, SIGXFSZ}) sigaddset(&blocked, number);
  pthread_sigmask(SIG_BLOCK, &blocked, &before_);
  // Ignored, it would take the child's status with it.
  (void)std::signal(SIGCHLD, SIG_DFL);
}

void Command::start(std::vector<std::string> words, std::vector<std::string> environment) {
  const auto added = static_cast<std::ptrdiff_t>(environment.size());
  for (char** item = environ; *item != nullptr; ++item) {
    const std::string_view name(*item, std::string_view(*item).find('=') + 1);
    if (std::none_of(environment.begin(), environment.begin() + added,
                     [&](const std::string& one) { return one.starts_with(name); }))
      environment.emplace_back(*item);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawnattr_setsigmask(&attributes, &before_);
  const int error = posix_spawnp(&pid_, words[0].c_str(), nullptr, &attributes, pointers_to(words).data(),
                                 pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  if (error != 0)
    throw CannotRun(error == ENOENT ? 127 : 126, "cannot run " + quote(words[0]) + ": " + error_text(error));
}

bool Command::await_end(std::chrono::nanoseconds patience) {
  const timespec time = shm::to_timespec(patience.count());
  siginfo_t signal{};
  const int number = sigtimedwait(&taken_, &signal, &time);
  if (number <= 0) return false;
  if (pid_ == 0) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    return number == SIGINT || number == SIGTERM || (number == SIGHUP && action.sa_handler != SIG_IGN) ||
           number == SIGQUIT;
  }
  if (number == SIGCHLD) {
    siginfo_t child{};
    return waitid(P_PID, pid_, &child, WEXITED | WNOHANG | WNOWAIT) != 0 || child.si_pid != 0;
  }
  // A terminal sends its keys to the whole process group, so the command already has them.
  if (signal.si_code != SI_KERNEL || number == SIGHUP || getpgid(pid_) != getpgrp()) kill(pid_, number);
  return false;
}

int Command::reap() const {
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

}  // namespace hwtap::launch

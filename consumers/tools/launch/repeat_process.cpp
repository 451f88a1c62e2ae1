#include "consumers/tools/launch/repeat_process.hpp"

#include <sys/prctl.h>

#include "base/error.hpp"
#include "base/signals.hpp"
#include "consumers/tools/launch/failure.hpp"

namespace hwtap::launch {

RepeatProcess::RepeatProcess(std::vector<std::string> words) : words_(std::move(words)) {
  pthread_sigmask(SIG_SETMASK, nullptr, &mask_);
  for (int number = 1; number < NSIG; ++number) sigaction(number, nullptr, &actions_.at(number));
  // If SIGCHLD stayed ignored, the kernel would discard the child's status.
  (void)std::signal(SIGCHLD, SIG_DFL);
}

void RepeatProcess::be_child(pid_t parent, const std::function<Ending()>& repeat) const {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  for (int number = 1; number < NSIG; ++number) sigaction(number, &actions_.at(number), nullptr);
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  Ending ending;
  try {
    ending = repeat();
  } catch (const std::exception& error) {
    ending.status = tell_failure(error);
  }
  if (ending.signal != 0) die_of(ending.signal);
  _exit(ending.status);
}

Ending RepeatProcess::run(const std::function<Ending()>& repeat) {
  const sigset_t all = all_signals();
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("cannot fork for a repeat: " + error_text(errno));
  if (child == 0) be_child(parent, repeat);
  SignalRelay relay(child, words_);
  relay.take_over(1);
  while (!relay.await_end(std::chrono::seconds(1), -1)) continue;
  was_interrupted_ |= relay.was_interrupted();
  return ending_of(relay.reap());
}

bool RepeatProcess::was_interrupted() const {
  sigset_t pending;
  sigpending(&pending);
  return was_interrupted_ || sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
}

}  // namespace hwtap::launch

// Sets of signals, and a scope in which none is taken.
#pragma once

#include <csignal>
#include <initializer_list>

namespace hwtap {

inline sigset_t signal_set(std::initializer_list<int> numbers) noexcept {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

inline sigset_t all_signals() noexcept {
  sigset_t set;
  sigfillset(&set);
  return set;
}

// Blocks every signal for a scope, so that a thread started there takes none of the program's.
class NoSignals {
 public:
  NoSignals() { pthread_sigmask(SIG_SETMASK, &all_, &before_); }
  ~NoSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t all_ = all_signals();
  sigset_t before_{};
};

}  // namespace hwtap

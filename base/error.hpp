// Errors, and how they reach the user.
#pragma once

#include <cerrno>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <system_error>

namespace hwtap {

// The user's mistake, in an option, a pattern or the configuration: exit status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline std::string error_text(int error) { return std::generic_category().message(error); }

// The error, and what to do about it.
inline std::string error_text(int error, std::string_view remedy) {
  return error_text(error) + "; " + std::string(error == EMFILE ? "raise ulimit -n" : remedy);
}

// Writes to standard error. A failure is ignored, since there is nowhere left to report it.
inline void tell(std::string_view text) { (void)std::fwrite(text.data(), 1, text.size(), stderr); }

}  // namespace hwtap

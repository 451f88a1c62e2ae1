// A fault is a crash, a sanitizer's finding, a hang, or an exception that the product would not have caught.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/support/scratch.hpp"

namespace hwtap::fuzz {

using Seeds = std::vector<std::string>;

struct Target {
  const char* name;
  void (*run)(std::string_view input);
  std::function<Seeds()> seeds;
};

std::vector<Target> engine_targets();
std::vector<Target> reader_targets();
Target sources_target();

inline const test::Scratch& scratch() {
  static const test::Scratch directory("/dev/shm");
  return directory;
}

inline void require(bool holds, const char* what) {
  if (holds) return;
  (void)std::fprintf(stderr, "not so: %s\n", what);
  std::abort();
}

// Bad input may be refused, with a message.
template <class Refusal = std::runtime_error, class Body>
void may_refuse(Body body) {
  try {
    body();
  } catch (const Refusal& refusal) {
    require(*refusal.what() != '\0', "a refusal has a message");
  }
}

}  // namespace hwtap::fuzz

// Turns what hwtap throws into a message and an exit status.
#pragma once

#include <cstdio>

#include "base/error.hpp"
#include "consumers/tools/launch/command.hpp"
#include "consumers/tools/launch/private_engine.hpp"

namespace hwtap::launch {

// Returns the status. It allocates nothing, since memory may be what has run out.
inline int tell_failure(const std::exception& error) {
  // The engine has said why itself.
  if (const auto* refusal = dynamic_cast<const EngineRefused*>(&error)) return refusal->status();
  (void)std::fprintf(stderr, "hwtap: %s\n", error.what());
  if (const auto* failed = dynamic_cast<const CannotRun*>(&error)) return failed->status();
  return dynamic_cast<const UsageError*>(&error) != nullptr ? 2 : 1;
}

}  // namespace hwtap::launch

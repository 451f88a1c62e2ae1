#pragma once

#include <variant>

#include "engine/config/settings.hpp"
#include "engine/daemon/decode_command.hpp"

namespace hwtap::engine {

struct ServeRequest {
  Settings settings;
  bool ignores_signals = false;  // so that a signal to a whole job leaves it there for the job's summary
};

struct CaptureRequest {
  Settings settings;
  std::string archive;
};

struct CheckRequest {
  Settings settings;
};

// The first after --help or --version. Throws UsageError.
using Request = std::variant<std::monostate, ServeRequest, DecodeRequest, CaptureRequest, CheckRequest>;
Request parse_options(int argc, char** argv);

}  // namespace hwtap::engine

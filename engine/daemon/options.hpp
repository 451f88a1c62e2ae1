#pragma once

#include <variant>

#include "engine/config/settings.hpp"
#include "engine/daemon/decode_command.hpp"

namespace hwtap::engine {

struct CaptureRequest {
  Settings settings;
  std::string archive;
};

struct CheckRequest {
  Settings settings;
};

// The first after --help or --version. Throws UsageError.
using Request = std::variant<std::monostate, Settings, DecodeRequest, CaptureRequest, CheckRequest>;
Request parse_options(int argc, char** argv);

}  // namespace hwtap::engine

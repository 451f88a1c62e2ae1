// Files that a user names: the configuration, headers and dumps. Failures throw UsageError.
#pragma once

#include <memory>

#include "engine/config/values.hpp"
#include "engine/decode/prm/layout.hpp"

namespace hwtap::engine {

// Reads at most `most` bytes from the file's start. `what` is a noun for the message.
std::string read_start(const std::string& path, std::size_t most, const std::string& what);

// Like read_start(), for a file that tells the engine what to do. An engine that runs as root refuses a file
// that others can write.
std::string read_trusted(const std::string& path, std::size_t most, const std::string& what);

// The structures that a header declares, or the built-in ones if no header is named.
std::shared_ptr<const prm::Types> load_types(const std::optional<std::string>& header,
                                             decltype(read_start)* read_file = read_start);

}  // namespace hwtap::engine

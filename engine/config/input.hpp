// Files that a user names: the configuration, headers and dumps. Failures throw UsageError.
#pragma once

#include <memory>

#include "engine/config/values.hpp"
#include "engine/decode/prm/layout.hpp"

namespace hwtap::engine {

// At most `most` bytes from the start. `what` is a noun for the message.
std::string read_start(const std::string& path, std::size_t most, const std::string& what);

// The same, for a file that tells the engine what to do. Root refuses one that others can write.
std::string read_trusted(const std::string& path, std::size_t most, const std::string& what);

// Of that header, or with none, those built in.
std::shared_ptr<const prm::Types> load_types(const std::optional<std::string>& header,
                                             decltype(read_start)* read_file = read_start);

}  // namespace hwtap::engine

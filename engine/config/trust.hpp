#pragma once

#include <string>

namespace hwtap::engine {

// For root, throws UsageError if another user could change what `path` leads to. `what` is a noun for the
// message.
void require_trusted(const std::string& path, const std::string& what);

}  // namespace hwtap::engine

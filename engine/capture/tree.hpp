// Files with the directories and links that lead to them, as they will be in a capture.
#pragma once

#include <map>

#include "engine/access/root.hpp"

namespace hwtap::engine {

struct Node {
  enum class Type { directory, file, link };

  Type type = Type::directory;
  std::string content;  // of a link, its target
};

// By path, relative to the root.
using Tree = std::map<std::string, Node>;

// `seen` has full paths, each with what was read from it. One outside proc and sys, or not there, is left
// out.
Tree tree_of(const Root& root, const std::map<std::string, std::string>& seen);

}  // namespace hwtap::engine

// Files with the directories and links that lead to them, as they will be in a capture.
#pragma once

#include <map>
#include <string>

#include "engine/access/root.hpp"

namespace hwtap::engine {

struct Node {
  enum class Type { directory, file, link };

  Type type = Type::directory;
  std::string content;  // a file's text, or a link's target
};

// The nodes by their paths, which are relative to the root.
using Tree = std::map<std::string, Node>;

// `seen` maps full paths to what was read from each. A path that is outside proc and sys, or that does not
// exist, is left out.
Tree tree_of(const Root& root, const std::map<std::string, std::string>& seen);

}  // namespace hwtap::engine

#include "engine/capture/tree.hpp"

namespace hwtap::engine {
namespace {

namespace fs = std::filesystem;

void add_directories(Tree& tree, Path directory) {
  for (; !directory.empty(); directory = directory.parent_path()) tree.try_emplace(directory);
}

// Sources take names from where sysfs's links lead, so those links are kept. procfs's links lead to a
// process id, so they become plain directories.
void add(Tree& tree, const Path& top, const Path& path, const std::string& content) {
  const Path relative = path.lexically_relative(top);
  if (relative.empty() || (*relative.begin() != "sys" && *relative.begin() != "proc")) return;
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (!fs::exists(status)) return;
  Path place;
  for (const Path& part : relative) {
    place /= part;
    if (*relative.begin() != "sys" || !fs::is_symlink(top / place, ignored)) continue;
    const Path target = resolve(top / place).lexically_relative(top);
    if (target.empty() || *target.begin() != "sys") continue;
    add_directories(tree, place.parent_path());
    tree[place] = {Node::Type::link, target.lexically_relative(place.parent_path())};
    add_directories(tree, target.parent_path());
    place = target;
  }
  if (fs::is_directory(status)) return add_directories(tree, place);
  add_directories(tree, place.parent_path());
  Node& node = tree[place];
  node.type = Node::Type::file;
  if (!content.empty()) node.content = content;
}

}  // namespace

Tree tree_of(const Root& root, const std::map<std::string, std::string>& seen) {
  Tree tree;
  for (const auto& [path, content] : seen) add(tree, root / "", path, content);
  return tree;
}

}  // namespace hwtap::engine

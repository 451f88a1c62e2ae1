// Files that outlive a private engine or a recorder. Each removes its own, but Slurm kills every process of a
// step at once, and nothing else would ever free that memory on a node.
#pragma once

#include <string>

namespace hwtap::launch {

void remove_engines_files(const std::string& segment);

// Removes this user's private segments and election files under a ScratchPlace's prefix, if no process holds
// their locks.
void remove_leftovers(const std::string& prefix);

}  // namespace hwtap::launch

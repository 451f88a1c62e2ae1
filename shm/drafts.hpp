// Putting a file under a name in a directory where other users can plant things. Failures leave errno set.
#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace hwtap::shm {

struct Draft {
  Descriptor file;
  std::string name;
};

// A new, empty file of mode 0600 beside `path`.
Draft create_draft(const std::string& path);

// Renames the draft to `path` in one step, replacing whatever has that name.
bool put_in_place(const std::string& draft, const std::string& path);

}  // namespace hwtap::shm

// A temporary directory in which a command's threads find their follower.
#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace hwtap::launch {

class MarksDirectory {
 public:
  // Also removes the directories that this user's killed followers have left.
  MarksDirectory();
  ~MarksDirectory();

  // Any user may write there, so that a command can change its user. But its name is random and cannot be
  // listed, so only a process that is given the path can reach it.
  const std::string& path() const { return path_; }

 private:
  std::string outer_;
  std::string path_;
  Descriptor lock_;
};

}  // namespace hwtap::launch

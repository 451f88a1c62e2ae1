// Where a command's threads find their follower. It goes when this object does.
#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace hwtap::launch {

class MarksDirectory {
 public:
  // It also removes those that this user's killed followers have left.
  MarksDirectory();
  MarksDirectory(const MarksDirectory&) = delete;
  MarksDirectory& operator=(const MarksDirectory&) = delete;
  ~MarksDirectory();

  // Any user may write there, so that a command can change its user. But its name is random and cannot be
  // listed, so only those who are given the path can reach it.
  const std::string& path() const { return path_; }

 private:
  std::string outer_;
  std::string path_;
  Descriptor lock_;
};

}  // namespace hwtap::launch

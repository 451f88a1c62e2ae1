// Where a command's threads keep their marks. It goes when this object does.
#pragma once

#include <string>

#include "shm/support/descriptor.hpp"

namespace hwtap::launch {

class MarksDirectory {
 public:
  // It also removes those that this user's killed followers have left.
  MarksDirectory();
  MarksDirectory(const MarksDirectory&) = delete;
  MarksDirectory& operator=(const MarksDirectory&) = delete;
  ~MarksDirectory();

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  Descriptor lock_;
};

}  // namespace hwtap::launch

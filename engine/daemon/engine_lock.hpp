#pragma once

#include <string>

namespace hwtap::engine {

// Keeps other engines off a segment's name until this process dies. Throws if one is there already.
class EngineLock {
 public:
  explicit EngineLock(const std::string& segment_path);
  EngineLock(const EngineLock&) = delete;
  EngineLock& operator=(const EngineLock&) = delete;
  ~EngineLock();

 private:
  std::string path_;
  std::uint64_t inode_ = 0;
};

}  // namespace hwtap::engine

// A file that a command writes, or standard output. Every failure throws, with the path.
#pragma once

#include <string>

#include "shm/support/descriptor.hpp"

namespace hwtap::recording {

class OutputFile {
 public:
  // "-" is standard output. It replaces any file but a recording, and only once it has something to write.
  explicit OutputFile(std::string path);

  void add(std::string_view text) {
    buffer_ += text;
    if (buffer_.size() >= 1 << 16) flush();
  }

  void flush();

  // Call it before adding a privileged value.
  void keep_private();

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  Descriptor file_;
  std::string buffer_;
  bool begun_ = false;
};

// Without `force` it refuses a file that exists.
Descriptor create_recording(const std::string& path, bool force);

// This node's recording in a job's directory, which it makes if need be.
std::string node_file_in(const std::string& directory);

// Unless it is a pipe or a device.
void empty_file(int fd);

}  // namespace hwtap::recording

// A .tar.gz that is removed again unless it is written whole. Failures throw.
#pragma once

#include <sys/types.h>

#include <string>

#include "base/descriptor.hpp"
#include "engine/capture/tree.hpp"

namespace hwtap::engine {

class Archive {
 public:
  // Refuses a file that exists. All entries go under the directory `top`.
  Archive(std::string path, std::string top);
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  ~Archive();

  // Only the archive's owner can read it while it is being written, and also afterwards if `is_private`.
  void write(const Tree& tree, bool is_private);

 private:
  std::string path_;
  std::string top_;
  mode_t umask_;
  Descriptor file_;
  bool whole_ = false;
};

}  // namespace hwtap::engine

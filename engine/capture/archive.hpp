// A .tar.gz that is removed again unless it is written whole. Failures throw.
#pragma once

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

  // Until it is whole, and for good if `is_private`, only its owner can read it.
  void write(const Tree& tree, bool is_private);

 private:
  std::string path_;
  std::string top_;
  mode_t umask_;
  Descriptor file_;
  bool whole_ = false;
};

}  // namespace hwtap::engine

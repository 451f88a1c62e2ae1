// A path on the stack, since a thread's first call to malloc would cost more than all the rest of its first
// mark.
#pragma once

#include <array>
#include <cstring>

namespace hwtap::shm {

// "DIRECTORY/NAME", or the empty path, which names no file, if that is too long.
class ShortPath {
 public:
  ShortPath(const char* directory, const char* name) noexcept {
    const std::size_t directory_bytes = std::strlen(directory);
    const std::size_t name_bytes = std::strlen(name);
    if (directory_bytes + name_bytes + 2 > text_.size()) return;
    std::memcpy(text_.data(), directory, directory_bytes);
    text_[directory_bytes] = '/';
    std::memcpy(&text_[directory_bytes + 1], name, name_bytes);
  }

  const char* c_str() const noexcept { return text_.data(); }

 private:
  std::array<char, 272> text_{};
};

}  // namespace hwtap::shm

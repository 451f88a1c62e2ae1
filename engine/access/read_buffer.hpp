// Memory for a file's text. Unlike a vector it neither fills nor copies its pages as it grows, so a table of
// megabytes takes only as much memory as its text.
#pragma once

#include <cstdlib>
#include <memory>
#include <new>

namespace hwtap::engine {

class ReadBuffer {
 public:
  char* data() const noexcept { return bytes_.get(); }
  std::size_t size() const noexcept { return size_; }

  // Keeps the contents. The new bytes have no value until a read has written them.
  void resize(std::size_t size) {
    char* const old = bytes_.release();
    void* const moved = std::realloc(old, size);  // NOLINT(*-no-malloc): only realloc() can move pages
    bytes_.reset(moved != nullptr ? static_cast<char*>(moved) : old);
    if (moved == nullptr) throw std::bad_alloc();
    size_ = size;
  }

 private:
  struct Free {
    void operator()(char* bytes) const noexcept { std::free(bytes); }  // NOLINT(*-no-malloc)
  };

  std::unique_ptr<char, Free> bytes_;
  std::size_t size_ = 0;
};

}  // namespace hwtap::engine

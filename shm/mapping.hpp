// Owns a memory mapping of a segment or of a ring of marks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace boost::interprocess {
class mapped_region;
}

namespace hwtap::shm {

// A shared mapping of a file. It may reach past the file's end, to leave room for growth.
class Mapping {
 public:
  enum class Access { read, write };

  Mapping(int fd, std::size_t bytes, Access access, std::uint64_t offset = 0);
  Mapping(Mapping&&) noexcept;
  Mapping& operator=(Mapping&&) noexcept;
  ~Mapping();

  std::byte* data() const noexcept { return data_; }

  // Lets go of the file. The first `bytes` stay readable, as zeros, for threads that are still reading.
  void blank(std::size_t bytes) noexcept;

 private:
  std::unique_ptr<boost::interprocess::mapped_region> region_;
  std::byte* data_ = nullptr;
};

}  // namespace hwtap::shm

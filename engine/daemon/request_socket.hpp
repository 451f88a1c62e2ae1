// The listening socket beside a segment. Its file admits the same users as the segment's does.
#pragma once

#include <string>

#include "base/descriptor.hpp"
#include "engine/config/settings.hpp"

namespace hwtap::engine {

// The caller must hold the segment's lock.
class RequestSocket {
 public:
  RequestSocket(const std::string& segment_path, Readers readers);
  RequestSocket(const RequestSocket&) = delete;
  RequestSocket& operator=(const RequestSocket&) = delete;
  ~RequestSocket();

  // Negative until renew() has succeeded.
  int get() const noexcept { return socket_.get(); }

  // Listens under the name, unless it does already. Returns whether get() is now another socket. Throws
  // std::runtime_error.
  bool renew();

 private:
  bool has_its_name() const noexcept;

  std::string path_;
  Readers readers_;
  Descriptor socket_;
  std::uint64_t inode_ = 0;
};

}  // namespace hwtap::engine

#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "shm/segment_reader.hpp"

namespace hwtap::api {

// Which segment a reader wants. The environment and the working directory are read once, here.
class Locator {
 public:
  // With no name: $HWTAP_SEGMENT, or else the default places.
  explicit Locator(const char* name);

  bool named() const noexcept { return named_; }

  // The first segment with a live engine, or else the first that opens. Throws shm::AttachError.
  std::unique_ptr<shm::SegmentReader> attach() const;

 private:
  std::vector<std::string> paths_;
  std::optional<uid_t> owner_;
  bool named_ = false;
};

}  // namespace hwtap::api

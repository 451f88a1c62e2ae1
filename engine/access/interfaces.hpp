// The network interfaces of this namespace. Listing them makes the kernel gather every statistic of each, so
// the list is kept until the kernel announces a change.
#pragma once

#include <string>
#include <vector>

#include "shm/support/descriptor.hpp"

namespace hwtap::engine {

class Interfaces {
 public:
  struct Interface {
    std::string name;
    unsigned index;
  };

  Interfaces();

  const std::vector<Interface>& list();

 private:
  bool has_news() const noexcept;

  Descriptor news_;
  bool listed_ = false;
  std::vector<Interface> list_;
};

}  // namespace hwtap::engine

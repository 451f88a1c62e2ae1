// The network interfaces of this namespace. Listing them makes the kernel gather every statistic of each, so
// the list is kept until the kernel announces a change.
#pragma once

#include <string>
#include <vector>

#include "base/descriptor.hpp"

namespace hwtap::engine {

class Interfaces {
 public:
  struct Interface {
    std::string name;
    unsigned index;
  };

  Interfaces();

  const std::vector<Interface>& list();

  // For a caller that wants only the kernel's announcements of changes. The descriptor is readable when there
  // are some, and is -1 where netlink is forbidden. has_news() consumes them, so list() would miss them.
  int news_descriptor() const noexcept { return news_.get(); }
  bool has_news() const noexcept;

 private:
  Descriptor news_;
  bool listed_ = false;
  std::vector<Interface> list_;
};

}  // namespace hwtap::engine

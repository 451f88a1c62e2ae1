#include "engine/access/interfaces.hpp"

#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>

namespace hwtap::engine {

Interfaces::Interfaces() : news_(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE)) {
  const sockaddr_nl links{.nl_family = AF_NETLINK, .nl_groups = RTMGRP_LINK};
  if (news_ && bind(news_.get(), reinterpret_cast<const sockaddr*>(&links), sizeof links) != 0) news_ = {};
}

// After an overflow, or with no socket, a change may have been missed, so both count as news.
bool Interfaces::has_news() const noexcept {
  bool any = false;
  while (recv(news_.get(), nullptr, 0, 0) >= 0) any = true;
  return any || errno != EAGAIN;
}

const std::vector<Interfaces::Interface>& Interfaces::list() {
  if (!has_news() && listed_) return list_;
  const std::unique_ptr<struct if_nameindex, decltype(&if_freenameindex)> all(if_nameindex(),
                                                                              if_freenameindex);
  listed_ = all != nullptr;
  list_.clear();
  for (const struct if_nameindex* one = all.get(); listed_ && one->if_index != 0; ++one)
    list_.push_back({one->if_name, one->if_index});
  return list_;
}

}  // namespace hwtap::engine

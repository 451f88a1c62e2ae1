// Keeps what is known of network interfaces up to date, as they are stacked and as their speeds change.
// Reading a speed can block, so a thread of its own does that, and sleeps until the kernel announces a
// change.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "engine/sources/network/net_link.hpp"

namespace hwtap::engine {

using NetLinks = std::map<std::string, NetLink>;

class LinkWatch {
 public:
  explicit LinkWatch(const Root& root);
  LinkWatch(const LinkWatch&) = delete;
  LinkWatch& operator=(const LinkWatch&) = delete;
  ~LinkWatch();

  // Watches just these interfaces from now on, and returns what is known of them. On a real kernel, a new
  // interface has no speed until the thread has read it.
  NetLinks follow(const std::set<std::string>& names);

  // Whether follow() has a new answer. It makes no system call.
  bool take_change() noexcept {
    return changed_->load(std::memory_order_relaxed) && changed_->exchange(false, std::memory_order_relaxed);
  }

 private:
  class Watcher;

  std::shared_ptr<Watcher> watcher_;  // shared with the thread, which may be stuck in a driver for good
  std::atomic<bool>* changed_;  // the watcher's flag; relaxed, since the links themselves are under a lock
};

}  // namespace hwtap::engine

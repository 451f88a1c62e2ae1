#include "engine/sources/network/link_watch.hpp"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include <array>
#include <mutex>
#include <optional>
#include <system_error>
#include <thread>

#include "engine/access/interfaces.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {

class LinkWatch::Watcher {
 public:
  explicit Watcher(Root root) : root_(std::move(root)) {
    if (root_.live()) news_.emplace();
  }

  std::atomic<bool>* changed() noexcept { return &changed_; }

  NetLinks follow(const std::set<std::string>& names) {
    const std::scoped_lock lock(mutex_);
    std::erase_if(links_, [&](const auto& known) { return !names.contains(known.first); });
    for (const std::string& name : names) {
      if (links_.contains(name)) continue;
      NetLink& link = links_[name] = inspect_link(root_, name);
      if (!link.keeps_to_its_speed) continue;
      if (root_.has_sysfs()) {
        eventfd_write(bell_.get(), 1);
      } else {
        link.megabits = read_megabits(root_, name);
      }
    }
    return links_;
  }

  void run() {
    // However often links change, looking at them takes a fiftieth of a core at most.
    constexpr int kRestFactor = 50;
    while (await_news()) {
      const std::int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
      refresh();
      std::this_thread::sleep_for(kRestFactor *
                                  std::chrono::nanoseconds(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns));
    }
  }

  void stop() noexcept {
    stopped_ = true;
    eventfd_write(bell_.get(), 1);
  }

 private:
  // Waits until links may have changed, and returns false once stopped. Where the kernel's announcements
  // cannot be had, it waits a fixed time.
  bool await_news() {
    const int pause_ms = root_.has_sysfs() ? 1000 : 250;
    const int news = news_ ? news_->news_descriptor() : -1;
    std::array<pollfd, 2> awaited{{{bell_.get(), POLLIN}, {news, POLLIN}}};
    poll(awaited.data(), awaited.size(), news >= 0 && bell_ ? -1 : pause_ms);
    eventfd_t rings = 0;
    if (awaited[0].revents != 0) eventfd_read(bell_.get(), &rings);
    if (awaited[1].revents != 0 && news_) news_->has_news();
    return !stopped_;
  }

  NetLinks copy() {
    const std::scoped_lock lock(mutex_);
    return links_;
  }

  void refresh() {
    if (!present(root_ / "sys/class/net")) return;
    for (const auto& [name, old] : copy()) {
      NetLink link = inspect_link(root_, name);
      if (link.keeps_to_its_speed) {
        link.megabits = read_megabits(root_, name);
        // A reset often takes the link down, which is just when its speed is needed.
        if (link.megabits == 0) link.megabits = old.megabits;
      }
      // An interface that is being removed leaves sysfs while the last sample still has its row.
      if (link == old || !present(root_ / "sys/class/net" / name)) continue;
      const std::scoped_lock lock(mutex_);
      if (const auto known = links_.find(name); known != links_.end()) known->second = link;
      changed_.store(true, std::memory_order_relaxed);
    }
  }

  const Root root_;
  std::optional<Interfaces> news_;
  const Descriptor bell_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::atomic<bool> stopped_{false};
  std::atomic<bool> changed_{false};
  std::mutex mutex_;
  NetLinks links_;
};

LinkWatch::LinkWatch(const Root& root)
    : watcher_(std::make_shared<Watcher>(root)), changed_(watcher_->changed()) {
  try {
    std::thread([watcher = watcher_] {
      pthread_setname_np(pthread_self(), "hwtap-links");
      watcher->run();
    }).detach();
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
    // At the limit on processes, real links have no known speed, and are sampled all the same.
  }
}

LinkWatch::~LinkWatch() { watcher_->stop(); }

NetLinks LinkWatch::follow(const std::set<std::string>& names) { return watcher_->follow(names); }

}  // namespace hwtap::engine

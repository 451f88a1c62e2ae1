#include "engine/schedule/worker_pool.hpp"

#include <gtest/gtest.h>

#include <future>
#include <set>
#include <thread>

#include "tests/support/process.hpp"

namespace hwtap::test {
namespace {

// A pool's threads are never joined, so it must outlast them all.
engine::WorkerPool& lasting_pool() {
  static auto* const pool = new engine::WorkerPool;
  return *pool;
}

TEST(Workers, ManyQuickReadsShareAFewThreads) {
  constexpr std::size_t kReads = 2000;
  std::mutex mutex;
  std::multiset<std::thread::id> threads;
  for (std::size_t i = 0; i < kReads; ++i) {
    lasting_pool().run_once([&] {
      const std::scoped_lock lock(mutex);
      threads.insert(std::this_thread::get_id());
    });
  }
  ASSERT_TRUE(eventually([&] {
    const std::scoped_lock lock(mutex);
    return threads.size() == kReads;
  }));
  EXPECT_LT(std::set(threads.begin(), threads.end()).size(), kReads / 50);
}

TEST(Workers, AReadIsMadeHoweverManyHangBeforeIt) {
  std::promise<void> release;
  const std::shared_future<void> released = release.get_future();
  const auto hung = std::make_shared<std::atomic<int>>(0);
  for (int i = 0; i < 30; ++i) {
    lasting_pool().run_once([released, hung] {
      ++*hung;
      released.wait();
    });
  }
  const auto read = std::make_shared<std::atomic<bool>>(false);
  lasting_pool().run_once([read] { *read = true; });
  EXPECT_TRUE(eventually([&] { return *read && *hung == 30; }));
  release.set_value();
}

}  // namespace
}  // namespace hwtap::test

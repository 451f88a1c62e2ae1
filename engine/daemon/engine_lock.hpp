// The lock file beside a segment, which allows one engine for each name.
#pragma once

#include <cstdint>
#include <future>
#include <stdexcept>
#include <string>

namespace hwtap::engine {

class AlreadyRunning : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Keeps other engines off a segment's name until this process dies. The constructor throws AlreadyRunning if
// another engine has the lock, and std::runtime_error for any other obstacle.
class EngineLock {
 public:
  explicit EngineLock(std::string segment_path);
  EngineLock(const EngineLock&) = delete;
  EngineLock& operator=(const EngineLock&) = delete;
  ~EngineLock();

  // Throws if no engine of this user's could have that name, whether or not one is running.
  static void check_place(const std::string& segment_path);

  // Takes the lock again, if its file has been removed.
  void renew();

 private:
  bool has_its_name() const noexcept;

  std::string segment_;
  std::string path_;
  std::uint64_t inode_ = 0;
  std::promise<void> release_;  // the thread that holds the lock lets go when this is destroyed
};

}  // namespace hwtap::engine

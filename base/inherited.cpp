#include "base/inherited.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <numeric>

namespace hwtap {

void reserve_standard_descriptors() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    // open() takes the lowest free number. Unlike /dev/null, the root is always there.
    if (fcntl(fd, F_GETFD) < 0) (void)open("/", O_PATH | O_CLOEXEC);
  }
}

std::vector<int> open_descriptors() {
  constexpr std::size_t kTriedWithNoProc = 1024;
  std::vector<int> numbers;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc/self/fd", error), end; entry != end;
       entry.increment(error)) {
    numbers.push_back(std::stoi(entry->path().filename()));
  }
  if (error) {
    numbers.resize(kTriedWithNoProc);
    std::iota(numbers.begin(), numbers.end(), 0);
  }
  std::erase_if(numbers, [](int fd) { return fcntl(fd, F_GETFD) < 0; });
  std::ranges::sort(numbers);
  return numbers;
}

std::vector<int> inherited_descriptors() {
  std::vector<int> numbers = open_descriptors();
  std::erase_if(numbers, [](int fd) { return (fcntl(fd, F_GETFD) & FD_CLOEXEC) != 0; });
  return numbers;
}

int given_descriptor(const struct stat& file) {
  for (const int fd : inherited_descriptors()) {
    struct stat status {};
    if (fstat(fd, &status) == 0 && status.st_dev == file.st_dev && status.st_ino == file.st_ino &&
        (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY)
      return fd;
  }
  return -1;
}

void close_inherited_streams(int lowest) {
  for (const int fd : inherited_descriptors()) {
    struct stat status {};
    if (fd >= lowest && fd != STDERR_FILENO && fstat(fd, &status) == 0 && !S_ISREG(status.st_mode)) close(fd);
  }
  reserve_standard_descriptors();
}

}  // namespace hwtap

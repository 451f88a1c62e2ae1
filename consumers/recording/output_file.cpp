#include "consumers/recording/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <algorithm>
#include <filesystem>

#include "consumers/recording/privacy.hpp"
#include "consumers/recording/replay.hpp"
#include "shm/support/error.hpp"
#include "shm/support/text.hpp"

namespace hwtap::recording {

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (is_recording(path_))
    throw std::runtime_error(quote(path_) + " is a recording, which would be lost; name another file");
  file_ = Descriptor(path_ == "-" ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
                                  : open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666));
  if (!file_) fail();
}

void OutputFile::fail() const {
  const int error = errno;
  throw std::runtime_error("cannot write " + (path_ == "-" ? "the output" : quote(path_)) + ": " +
                           error_text(error));
}

Descriptor create_recording(const std::string& path, bool force) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (force ? 0 : O_EXCL), 0666));
  if (file) return file;
  if (errno == EEXIST)
    throw std::runtime_error(quote(path) + " exists; name another file, or add --force to overwrite it");
  throw std::runtime_error("cannot write " + quote(path) + ": " + error_text(errno));
}

std::string node_file_in(const std::string& directory) {
  std::error_code error;
  std::filesystem::create_directories(directory, error);
  utsname system{};
  uname(&system);
  std::string host = system.nodename;
  std::ranges::replace(host, '/', '_');
  return std::filesystem::absolute(directory) / (host + ".hwtap");
}

void empty_file(int fd) {
  struct stat status {};
  if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && ftruncate(fd, 0) != 0)
    throw std::runtime_error("cannot empty the output file: " + error_text(errno));
}

void OutputFile::keep_private() {
  if (errno = make_private(file_.get()); errno != 0) fail();
}

void OutputFile::flush() {
  if (!std::exchange(begun_, true) && path_ != "-") empty_file(file_.get());
  for (std::string_view rest = buffer_; !rest.empty();) {
    const ssize_t count = TEMP_FAILURE_RETRY(write(file_.get(), rest.data(), rest.size()));
    if (count < 0) fail();
    rest.remove_prefix(count);
  }
  buffer_.clear();
}

}  // namespace hwtap::recording

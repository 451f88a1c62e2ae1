#include "consumers/recording/output_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>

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

void empty_file(int fd) {
  struct stat status {};
  if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && ftruncate(fd, 0) != 0)
    throw std::runtime_error("cannot empty the output file: " + error_text(errno));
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

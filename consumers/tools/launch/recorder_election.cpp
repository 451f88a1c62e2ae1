#include "consumers/tools/launch/recorder_election.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "consumers/tools/launch/scratch_place.hpp"

namespace hwtap::launch {
namespace {

// The bytes that are locked. The file's first byte says whether a guest has come, and the variables follow.
enum Byte { kDoor, kHost, kGuests };

bool lock(const Descriptor& file, Byte byte, short type, bool wait = false) {
  struct flock range {
    .l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1
  };
  return TEMP_FAILURE_RETRY(fcntl(file.get(), wait ? F_OFD_SETLKW : F_OFD_SETLK, &range)) == 0;
}

}  // namespace

RecorderElection::RecorderElection(const std::string& topic)
    : path_(scratch_place(1).prefix + ".election." + std::to_string(std::hash<std::string>()(topic))) {
  // A host removes the file as it leaves, so a file that is unlinked by the time of the lock is opened anew.
  for (struct stat status{}; status.st_nlink == 0;) {
    file_.reset();
    file_ = Descriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600));
    if (!file_ || fstat(file_.get(), &status) != 0 || status.st_uid != geteuid() ||
        !lock(file_, kDoor, F_WRLCK, true) || fstat(file_.get(), &status) != 0)
      throw std::runtime_error("cannot meet this node's other recorders at " + quote(path_) + "; remove it");
  }
  is_host_ = lock(file_, kHost, F_WRLCK);
  if (is_host_) return;
  if (!lock(file_, kGuests, F_RDLCK) || pwrite(file_.get(), "1", 1, 0) != 1)
    throw std::runtime_error("cannot join this node's recorder: " + error_text(errno));
  lock(file_, kDoor, F_UNLCK);
}

RecorderElection::~RecorderElection() {
  if (is_host_) unlink(path_.c_str());
}

void RecorderElection::open_to_guests(const std::vector<std::string>& environment) {
  const std::string text = '0' + join(environment, "\n");
  const bool is_written =
      ftruncate(file_.get(), 0) == 0 && pwrite(file_.get(), text.data(), text.size(), 0) == std::ssize(text);
  const int error = errno;
  // The door opens even after a failure, since the guests' commands wait for it.
  lock(file_, kDoor, F_UNLCK);
  if (!is_written) throw std::runtime_error("cannot write " + quote(path_) + ": " + error_text(error));
}

std::vector<std::string> RecorderElection::environment() const {
  std::string text(1 << 14, '\0');
  text.resize(std::max<ssize_t>(pread(file_.get(), text.data(), text.size(), 1), 0));
  std::istringstream lines(text);
  std::vector<std::string> variables;
  for (std::string line; std::getline(lines, line);) variables.push_back(line);
  return variables;
}

bool RecorderElection::try_to_close() {
  if (!lock(file_, kDoor, F_WRLCK)) return false;
  const bool is_empty = lock(file_, kGuests, F_WRLCK);
  if (!is_empty) lock(file_, kDoor, F_UNLCK);
  return is_empty;
}

bool RecorderElection::had_guests() const {
  char flag = '0';
  return pread(file_.get(), &flag, 1, 0) == 1 && flag == '1';
}

}  // namespace hwtap::launch

#include "consumers/tools/launch/reaper.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "consumers/stream/account/surroundings.hpp"

namespace hwtap::launch {
namespace {

std::int64_t nanoseconds_of(const timeval& time) { return time.tv_sec * 1'000'000'000 + time.tv_usec * 1000; }

}  // namespace

Reaper::Reaper(pid_t command) : command_(command) {
  const std::string path = stream::proc_path(getpid(), getpid(), "children");
  // An orphan that could not be listed would never be reaped.
  if (!stream::has_own_proc() || stream::kernel_text(path).empty()) return;
  list_path_ = path;
  const std::vector<pid_t> present = Reaper::children();
  others_.insert(present.begin(), present.end());
  others_.erase(command);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

std::vector<pid_t> Reaper::children() const {
  std::vector<pid_t> found;
  for (const std::int64_t child : stream::numbers_in(stream::kernel_text(list_path_))) {
    if (!others_.contains(static_cast<pid_t>(child))) found.push_back(static_cast<pid_t>(child));
  }
  return found;
}

void Reaper::reap_orphans() {
  siginfo_t ended{};
  if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid == 0) return;
  for (const pid_t child : children()) {
    if (rusage usage{}; child != command_ && wait4(child, nullptr, WNOHANG, &usage) == child) count(usage);
  }
}

void Reaper::count(const rusage& usage) {
  constexpr std::int64_t kBlockBytes = 512;
  reaped_ += {.user_ns = nanoseconds_of(usage.ru_utime),
              .system_ns = nanoseconds_of(usage.ru_stime),
              .minor_faults = usage.ru_minflt,
              .major_faults = usage.ru_majflt,
              .voluntary_switches = usage.ru_nvcsw,
              .involuntary_switches = usage.ru_nivcsw,
              .read_bytes = usage.ru_inblock * kBlockBytes,
              .write_bytes = usage.ru_oublock * kBlockBytes};
  largest_bytes_ = std::max<std::int64_t>(largest_bytes_, usage.ru_maxrss * 1024);
}

}  // namespace hwtap::launch

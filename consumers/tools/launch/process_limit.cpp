#include "consumers/tools/launch/process_limit.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/text.hpp"
#include "consumers/stream/process.hpp"

namespace hwtap::launch {
namespace {

constexpr std::int64_t kAmpleTasks = 1 << 14;

std::int64_t room_under_ulimit() {
  rlimit limit{};
  if (getuid() == 0 || getrlimit(RLIMIT_NPROC, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
    return kAmpleTasks;
  auto room = static_cast<std::int64_t>(std::min<rlim_t>(limit.rlim_cur, INT32_MAX));
  // Most limits are far above all the machine's tasks, and then there is no need to count this user's.
  if (struct sysinfo machine{}; sysinfo(&machine) == 0 && room - machine.procs > 1024)
    return room - machine.procs;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end; entry.increment(error)) {
    const std::string name = entry->path().filename();
    struct stat status {};
    if (is_digit(name[0]) && stat(entry->path().c_str(), &status) == 0 && status.st_uid == getuid())
      room -= threads_of(std::stoi(name));
  }
  return room;
}

std::int64_t room_in_cgroups() {
  std::int64_t room = kAmpleTasks;
  for (const std::string& own : stream::cgroups_of(0)) {
    const std::string controllers = own.starts_with("pids:") ? "pids" : "";
    if (controllers.empty() && !own.starts_with('/')) continue;
    const std::string path = own.substr(own.find('/'));
    for (std::filesystem::path group = path;; group = group.parent_path()) {
      const std::string directory = "/sys/fs/cgroup/" + controllers + group.native();
      std::int64_t most = 0;
      std::int64_t current = 0;
      if (std::ifstream(directory + "/pids.max") >> most &&
          std::ifstream(directory + "/pids.current") >> current)
        room = std::min(room, most - current);
      if (!group.has_relative_path()) break;
    }
  }
  return room;
}

}  // namespace

std::int64_t threads_of(pid_t process) {
  // A directory has two links, and one more for each directory within.
  struct stat status {};
  return stat(("/proc/" + std::to_string(process) + "/task").c_str(), &status) == 0
             ? static_cast<std::int64_t>(status.st_nlink) - 2
             : 0;
}

bool can_spare_tasks(std::int64_t count, std::int64_t running) {
  return 4 * count <= std::min(room_under_ulimit(), room_in_cgroups()) + running;
}

}  // namespace hwtap::launch

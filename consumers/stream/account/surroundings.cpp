#include "consumers/stream/account/surroundings.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "consumers/model/usage.hpp"
#include "consumers/stream/account/proc_files.hpp"

namespace hwtap::stream {
namespace {

// The kernel's PROC_PID_INIT_INO.
constexpr ino_t kFirstPidNamespace = 0xEFFFFFFC;

// A blank or a backslash in a path is written in octal, as \040.
std::string unescaped_path(std::string_view text) {
  std::string path;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const bool is_escape = text[i] == '\\' && i + 3 < text.size();
    path += is_escape ? static_cast<char>((text[i + 1] & 3) << 6 | (text[i + 2] & 7) << 3 | (text[i + 3] & 7))
                      : text[i];
    if (is_escape) i += 3;
  }
  return path;
}

}  // namespace

// ID PARENT DEVICE ROOT PLACE OPTIONS [TAG...] - TYPE SOURCE OPTIONS
std::vector<Mount> parse_kernel_mounts(std::string_view mountinfo) {
  std::vector<Mount> mounts;
  while (!mountinfo.empty()) {
    std::string_view line = take_item(mountinfo, '\n');
    const std::size_t dash = line.find(" - ");
    if (dash == line.npos) continue;
    std::string_view end = line.substr(dash + 3);
    const std::string_view type = take_item(end, ' ');
    if (type != "proc" && type != "cgroup" && type != "cgroup2") continue;
    take_item(end, ' ');
    for (int skipped = 0; skipped < 3; ++skipped) take_item(line, ' ');
    Mount& mount = mounts.emplace_back(Mount{.root = unescaped_path(take_item(line, ' '))});
    mount.place = unescaped_path(take_item(line, ' '));
    mount.type = type;
    mount.options = ',' + std::string(end) + ',';
  }
  return mounts;
}

bool has_own_proc() {
  // This row has a pid for each namespace, from the mount's down to the process's own.
  const std::string status = kernel_text("/proc/self/status");
  const std::size_t row = status.find("\nNSpid:");
  if (row == status.npos) return number_after(status, "Pid:") == getpid();
  return numbers_in(std::string_view(status).substr(row + 7, status.find('\n', row + 1) - row - 7)).size() ==
         1;
}

std::uint32_t blind_spots_here(const std::vector<Mount>& mounts) {
  if (!has_own_proc()) return model::kOwnHidden | model::kOthersOutside;
  std::uint32_t spots = 0;
  const auto proc =
      std::find_if(mounts.rbegin(), mounts.rend(), [](const Mount& one) { return one.place == "/proc"; });
  // Root sees through hidepid, and so may the members of one group. Pid 2 is the kernel's, unless it is
  // hidden.
  if (proc != mounts.rend() && proc->options.find(",hidepid=") != std::string::npos &&
      (kernel_text("/proc/1/stat").empty() || kernel_text("/proc/2/stat").empty()))
    spots |= model::kOthersHidden;
  if (struct stat space{}; stat("/proc/self/ns/pid", &space) == 0 && space.st_ino != kFirstPidNamespace)
    spots |= model::kOthersOutside;
  if (parse_schedstat(kernel_text("/proc/self/schedstat")).value_or(Schedstat()).slices == 0)
    spots |= model::kNoWaitTimes;
  if (access(proc_path(getpid(), getpid(), "children").c_str(), R_OK) != 0) spots |= model::kOwnHidden;
  return spots;
}

}  // namespace hwtap::stream

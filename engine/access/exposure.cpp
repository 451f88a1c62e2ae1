#include "engine/access/exposure.hpp"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "base/text.hpp"

namespace hwtap::engine {
namespace {

constexpr int kMostLinksFollowed = 40;  // the kernel's own limit

thread_local ClosedTextGuard* innermost_guard = nullptr;

}  // namespace

ExposureJudge::ExposureJudge(const Path& top) : top_(top) {
  while (top_.ends_with('/')) top_.pop_back();
}

Exposure ExposureJudge::of(const Path& file) {
  int links_left = kMostLinksFollowed;
  std::error_code ignored;
  const Place place =
      locate(file.is_absolute() ? file : std::filesystem::absolute(file, ignored), links_left);
  if (place.way_is_closed) return Exposure::closed_way;
  // A device node must be writable too, since drivers' libraries open it so even for a query.
  const mode_t needed = S_ISCHR(place.mode) ? S_IROTH | S_IWOTH : S_ISDIR(place.mode) ? S_IXOTH : S_IROTH;
  return (place.mode & needed) == needed ? Exposure::open : Exposure::closed_file;
}

// NOLINTBEGIN(misc-no-recursion): bounded by the parts of a path and the limit on links
ExposureJudge::Place ExposureJudge::locate(const std::string& path, int& links_left) {
  if (path.empty() || path == top_) return {.real = path};
  if (const auto known = directories_.find(path); known != directories_.end()) return known->second;
  const std::size_t slash = path.rfind('/');
  if (slash == std::string::npos || path.size() >= PATH_MAX) return {.real = path, .way_is_closed = true};
  const Place directory = locate(path.substr(0, slash), links_left);
  Place place = enter(directory, path.substr(slash + 1), links_left);
  place.way_is_closed |= directory.way_is_closed || (directory.mode & S_IXOTH) == 0;
  if (S_ISDIR(place.mode)) directories_.emplace(path, place);
  return place;
}

ExposureJudge::Place ExposureJudge::enter(const Place& directory, const std::string& name, int& links_left) {
  if (name.empty() || name == ".") return directory;
  if (name == "..") return locate(directory.real.substr(0, directory.real.rfind('/')), links_left);
  Place place = directory;
  place.real += '/' + name;
  if (place.real == top_) return {.real = top_};
  struct stat status {};
  if (lstat(place.real.c_str(), &status) != 0) {
    return {.real = place.real, .way_is_closed = errno != ENOENT && errno != ENOTDIR};
  }
  if (S_ISLNK(status.st_mode)) {
    std::error_code error;
    const std::string target = std::filesystem::read_symlink(place.real, error);
    // A process's links (root, cwd, descriptors) work only for users who may trace it, whatever their mode.
    if (error || --links_left < 0 || directory.is_of_a_process) return {.way_is_closed = true};
    return locate(target.starts_with('/') ? target : directory.real + '/' + target, links_left);
  }
  place.mode = status.st_mode;
  place.is_of_a_process |= directory.is_procfs && std::ranges::all_of(name, is_digit);
  if (struct statfs system{}; std::exchange(place.device, status.st_dev) != status.st_dev &&
                              statfs(place.real.c_str(), &system) == 0) {
    place.is_procfs = system.f_type == PROC_SUPER_MAGIC;
    place.way_is_closed |= system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC;
  }
  return place;
}
// NOLINTEND(misc-no-recursion)

ClosedTextGuard::ClosedTextGuard(ExposureJudge& judge, bool withholds)
    : judge_(judge), withholds_(withholds), outer_(std::exchange(innermost_guard, this)) {}

ClosedTextGuard::~ClosedTextGuard() { innermost_guard = outer_; }

bool ClosedTextGuard::admit(const Path& file) {
  ClosedTextGuard* const guard = innermost_guard;
  if (guard == nullptr || guard->judge_.is_open(file)) return true;
  if (!guard->withholds_) guard->admitted_.push_back(file);
  return !guard->withholds_;
}

}  // namespace hwtap::engine

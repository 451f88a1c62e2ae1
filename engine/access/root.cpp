#include "engine/access/root.hpp"

#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include <algorithm>
#include <cstring>

#include "base/error.hpp"
#include "base/text.hpp"
#include "engine/access/access_observer.hpp"
#include "engine/access/exposure.hpp"
#include "engine/access/kept_file.hpp"

namespace hwtap::engine {

namespace fs = std::filesystem;

Root::Root(const Path& directory) : directory_(resolve(directory)) {
  std::error_code ignored;
  if (!fs::is_directory(directory_, ignored)) {
    throw UsageError(
        "--root " + quote(directory.native()) +
        " is not a directory; unpack the capture, and name the directory that holds proc and sys");
  }
  struct statfs about {};
  has_sysfs_ = statfs((directory_ / "sys").c_str(), &about) == 0 && about.f_type == SYSFS_MAGIC;
}

std::vector<Path> list(const Path& directory, const char* glob) {
  std::vector<Path> found;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error), end; !error && entry != end; entry.increment(error)) {
    if (fnmatch(glob, entry->path().filename().c_str(), 0) == 0) found.push_back(entry->path());
  }
  std::sort(found.begin(), found.end(),
            [](const Path& a, const Path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  for (const Path& path : found) AccessObserver::tell(path);
  return found;
}

std::vector<Path> expand(const Path& directory, const Path& globs) {
  std::vector<Path> found{directory};
  for (const Path& glob : globs) {
    if (glob.empty()) continue;
    for (const Path& parent : std::exchange(found, {}))
      std::ranges::move(list(parent, glob.c_str()), std::back_inserter(found));
  }
  return found;
}

bool present(const Path& path) {
  AccessObserver::tell(path);
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::string text_of(const Path& file) {
  KeptFile reader(file, {.limit_bytes = 65536});
  reader.read(0);
  return reader.text().empty() || !ClosedTextGuard::admit(file) ? "" : std::string(trim(reader.text()));
}

Path resolve(const Path& path) {
  AccessObserver::tell(path);
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

}  // namespace hwtap::engine

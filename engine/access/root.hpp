// Looking around a machine, or a captured tree that stands in for one. Nothing here is for the sampling path.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hwtap::engine {

using Path = std::filesystem::path;

class Root {
 public:
  // Throws UsageError if there is no such directory.
  explicit Root(const Path& directory = "/");

  // Whether the root is this machine's own /.
  bool live() const { return directory_ == "/"; }

  // True of a live root, and of a host's file system as a container sees it. False of a capture.
  bool has_sysfs() const { return has_sysfs_; }

  Path operator/(const Path& relative) const { return directory_ / relative; }

 private:
  Path directory_;
  bool has_sysfs_ = false;
};

// The entries whose names match a shell glob, with cpu9 before cpu10. None if there is no such directory.
std::vector<Path> list(const Path& directory, const char* glob);

// Like list(), for a path with a glob in any of its parts. No * matches a slash.
std::vector<Path> expand(const Path& directory, const Path& globs);

// A small file's text, with the blanks at its ends cut off. Empty if it cannot be read, or a ClosedTextGuard
// withholds it.
std::string text_of(const Path& file);

// The path with every link followed. Empty if nothing is there.
Path resolve(const Path& path);

// Whether the path exists. Unlike std::filesystem's calls, these functions tell a capture of each path.
bool present(const Path& path);

}  // namespace hwtap::engine

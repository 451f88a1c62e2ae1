// Where segments are.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hwtap::shm {

inline std::string default_name(uid_t user) { return "hwtap." + std::to_string(user); }

// A name is a file in /dev/shm, unless it has a slash.
inline std::string segment_path(std::string_view name) {
  if (name.empty() || name == "." || name == ".." || name.ends_with('/')) {
    throw UsageError(quote(name) + " cannot name a segment; give a file name for /dev/shm, or a file's path");
  }
  return (name.find('/') == std::string_view::npos ? "/dev/shm/" : "") + std::string(name);
}

inline std::string lock_path(const std::string& segment) { return segment + ".lock"; }
inline std::string socket_path(const std::string& segment) { return segment + ".socket"; }

inline constexpr const char* kServiceDirectory = "/run/hwtap";
inline constexpr const char* kServicePath = "/run/hwtap/segment";

// In the order that a reader tries them: the user's own, the service's, root's.
inline std::vector<std::string> default_paths(uid_t user) {
  std::vector<std::string> paths{segment_path(default_name(user)), kServicePath};
  if (user != 0) paths.push_back(segment_path(default_name(0)));
  return paths;
}

}  // namespace hwtap::shm

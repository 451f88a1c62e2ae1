#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace hwtap::test {

// The mlx5_ifc.h of each installed linux-headers package.
inline std::vector<std::string> mlx5_headers() {
  std::vector<std::string> found;
  std::error_code ignored;
  for (const auto& package : std::filesystem::directory_iterator("/usr/src", ignored)) {
    const auto header = package.path() / "include/linux/mlx5/mlx5_ifc.h";
    if (std::filesystem::exists(header, ignored)) found.push_back(header);
  }
  return found;
}

}  // namespace hwtap::test

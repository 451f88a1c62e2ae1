#include "engine/sources/disk/disk_stack.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace hwtap::engine {
namespace {

constexpr int kMostDiskLevels = 8;

// sysfs writes the slash of a name like cciss/c0d0 as an exclamation mark.
std::string with_replaced(std::string name, char from, char to) {
  std::ranges::replace(name, from, to);
  return name;
}

std::string disk_at(const Path& directory) { return with_replaced(directory.filename(), '!', '/'); }

// The kernel names a partition by adding its number to the disk's name, after a p if that ends in a digit.
std::string disk_by_name(std::string name) {
  const std::size_t stem = name.find_last_not_of("0123456789") + 1;
  if (stem == name.size()) return "";
  name.resize(stem);
  if (stem > 1 && name.back() == 'p' && is_digit(name[stem - 2])) name.pop_back();
  return name;
}

// nvme0c3n1 is controller 3's path to nvme0n1. Older kernels give no other link between the two.
std::string head_by_name(const std::string& path) {
  if (fnmatch("nvme[0-9]*c[0-9]*n[0-9]*", path.c_str(), 0) != 0) return "";
  return path.substr(0, path.find('c')) + path.substr(path.rfind('n'));
}

bool is_named_as_software(const std::string& name) {
  constexpr std::array kGlobs{"loop*", "ram*",    "zram*",    "nbd*",  "dm-*",
                              "md*",   "bcache*", "zd[0-9]*", "drbd*", "nullb*"};
  return std::ranges::any_of(kGlobs, [&](const char* glob) { return fnmatch(glob, name.c_str(), 0) == 0; });
}

}  // namespace

void DiskStack::set_sampled(std::set<std::string> names) {
  sampled_ = std::move(names);
  // Hardware keeps its links for life. A software device gets its own after it appears, and can change them.
  std::erase_if(links_, [&](const auto& known) {
    return !sampled_.contains(known.first) || (known.second.is_software && known.second.lower.empty());
  });
  heads_.clear();
  for (const std::string& name : sampled_) heads_.insert(head_by_name(name));
}

const DiskStack::Links& DiskStack::links_of(const std::string& name) {
  const auto [known, added] = links_.try_emplace(name);
  Links& links = known->second;
  if (!added) return links;
  Path home;
  for (const char* directory : {"class/block", "block"}) {
    if (home.empty()) home = resolve(sysfs_ / directory / with_replaced(name, '/', '!'));
  }
  if (!home.empty()) {
    if (present(home / "partition")) {
      const bool is_in_its_disk = home.parent_path().filename() != "block";
      links.lower.push_back(is_in_its_disk ? disk_at(home.parent_path()) : disk_by_name(name));
      return links;
    }
    for (const char* directory : {"slaves", "multipath"}) {
      for (const Path& lower : list(home / directory, "*")) links.lower.push_back(disk_at(lower));
    }
    if (!links.lower.empty() || present(home / "device")) return links;
    links.is_software = home.native().find("/devices/virtual/block/") != std::string::npos;
  }
  // Where sysfs says nothing, go by the kernel's conventions for names.
  links.is_software |= is_named_as_software(name);
  if (std::string disk = disk_by_name(name); !links.is_software && !disk.empty())
    links.lower.push_back(std::move(disk));
  return links;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
bool DiskStack::lies_on_a_sampled_one(const std::string& name, int most_levels) {
  if (most_levels == 0) return false;
  for (const std::string& lower : links_of(name).lower) {  // NOLINT(readability-use-anyofallof)
    if (sampled_.contains(lower) || lies_on_a_sampled_one(lower, most_levels - 1)) return true;
  }
  return false;
}

DiskStack::Place DiskStack::place_of(const std::string& name) {
  if (!sampled_.contains(name)) return Place::above;
  // Some kernels count nothing at a multipath namespace, and all count at its paths.
  if (heads_.contains(name)) return Place::multipath_head;
  return links_of(name).is_software || lies_on_a_sampled_one(name, kMostDiskLevels) ? Place::above
                                                                                    : Place::bottom;
}

}  // namespace hwtap::engine

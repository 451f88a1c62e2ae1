// Which block devices lie on which, so that a total of their traffic can count each request once.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "engine/access/root.hpp"

namespace hwtap::engine {

class DiskStack {
 public:
  enum class Place {
    bottom,          // no other sampled device counts its traffic
    above,           // a partition, a device made of others, or one made of memory or a file
    multipath_head,  // an NVMe namespace, which users know by this name although its paths do the counting
  };

  explicit DiskStack(Path sysfs) : sysfs_(std::move(sysfs)) {}

  // Says which devices are sampled. Only these can count another's traffic twice, and a container may be
  // shown a volume and not its disk.
  void set_sampled(std::set<std::string> names);

  Place place_of(const std::string& name);

 private:
  struct Links {
    std::vector<std::string> lower;  // a partition's disk, or the devices that it is made of
    bool is_software = false;
  };

  const Links& links_of(const std::string& name);
  bool lies_on_a_sampled_one(const std::string& name, int most_levels);

  Path sysfs_;
  std::set<std::string> sampled_;
  std::set<std::string> heads_;
  std::map<std::string, Links> links_;
};

}  // namespace hwtap::engine

#include "consumers/stream/account/resources.hpp"

#include <sys/syscall.h>
#include <sys/xattr.h>

#include <charconv>

#include "base/cpu_text.hpp"
#include "consumers/stream/account/proc_files.hpp"

namespace hwtap::stream {
namespace {

constexpr std::uintptr_t kSampledPages = 512;
constexpr std::size_t kMostDescriptors = 256;

constexpr std::array kOrdinaryDevices{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom",
                                      "/dev/shm/", "/dev/pts/", "/dev/tty",    "/dev/console"};

struct Range {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;
};

// BEGIN-END PERMISSIONS OFFSET DEVICE INODE [PATH], of which those with no device are anonymous.
std::vector<Range> private_ranges(std::string_view maps) {
  std::vector<Range> ranges;
  while (!maps.empty()) {
    const std::string_view line = take_item(maps, '\n');
    if (line.find(" rw-p 00000000 00:00 0") == line.npos) continue;
    Range& range = ranges.emplace_back();
    const char* dash = std::from_chars(line.begin(), line.end(), range.begin, 16).ptr;
    std::from_chars(dash + 1, line.end(), range.end, 16);
  }
  return ranges;
}

}  // namespace

std::map<unsigned, unsigned> nodes_of_cpus() {
  const std::string directory = "/sys/devices/system/node/";
  const std::set<unsigned> nodes = parse_cpu_list(kernel_text(directory + "online"));
  std::map<unsigned, unsigned> by_cpu;
  if (nodes.size() < 2) return by_cpu;
  for (const unsigned node : nodes) {
    for (const unsigned cpu :
         parse_cpu_list(kernel_text(directory + "node" + std::to_string(node) + "/cpulist")))
      by_cpu[cpu] = node;
  }
  return by_cpu;
}

void sample_pages(pid_t process, const std::set<unsigned>& near_nodes, model::PagePlaces& places) {
  const std::vector<Range> ranges = private_ranges(kernel_text(proc_path(process, "maps")));
  std::uintptr_t bytes = 0;
  for (const Range& range : ranges) bytes += range.end - range.begin;
  // An odd number of pages, so that the sample does not keep step with pages that are interleaved.
  const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  const std::uintptr_t stride = (bytes / page / kSampledPages | 1) * page;
  std::vector<std::uintptr_t> addresses;
  std::uintptr_t skip = 0;
  for (const Range& range : ranges) {
    for (; skip < range.end - range.begin; skip += stride) addresses.push_back(range.begin + skip);
    skip -= range.end - range.begin;
  }
  // With no nodes to move them to, move_pages only says where each is. A page that is not there gets an
  // errno.
  std::vector<int> nodes(addresses.size());
  if (syscall(SYS_move_pages, process, addresses.size(), addresses.data(), nullptr, nodes.data(), 0) != 0)
    return;
  for (const int node : nodes) {
    if (node < 0) continue;
    ++places.pages;
    if (near_nodes.contains(node)) continue;
    ++places.far_pages;
    places.far_nodes.insert(node);
  }
}

bool may_use_network(pid_t process) {
  const std::string directory = proc_path(process, "fd/");
  if (access(directory.c_str(), R_OK) != 0) return errno == EACCES;
  const std::vector<pid_t> descriptors = numbered_entries(directory);
  if (descriptors.size() > kMostDescriptors) return true;
  for (const int descriptor : descriptors) {
    const std::string link = directory + std::to_string(descriptor);
    std::array<char, 64> text{};
    if (readlink(link.c_str(), text.data(), text.size() - 1) < 0) continue;
    const std::string_view target(text.data());
    // Each fabric has devices of its own, so any that is not known to be something else counts.
    const auto is_at = [&](const char* place) { return target.starts_with(place); };
    if (is_at("/dev/") && std::ranges::none_of(kOrdinaryDevices, is_at)) return true;
    if (!target.starts_with("socket:")) continue;
    text = {};
    getxattr(link.c_str(), "system.sockprotoname", text.data(), text.size() - 1);
    if (const std::string_view protocol(text.data()); !protocol.starts_with("UNIX") && protocol != "NETLINK")
      return true;
  }
  return false;
}

}  // namespace hwtap::stream

#include "engine/probe/discovery_context.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "engine/hardware/describe.hpp"

namespace hwtap::engine {
namespace {

bool any_match(const std::vector<std::string>& globs, std::initializer_list<std::string> names) {
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return std::ranges::any_of(
        names, [&](const std::string& name) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; });
  });
}

}  // namespace

bool Filter::wants(std::initializer_list<std::string> names) const {
  return (include_.empty() || any_match(include_, names)) && !any_match(exclude_, names);
}

bool Filter::asks_for(const std::string& name) const { return std::ranges::count(include_, name) > 0; }

std::int64_t DiscoveryContext::cpu_count() {
  if (counted_cpus == 0) counted_cpus = std::ssize(list(root / "sys/devices/system/cpu", "cpu[0-9]*"));
  return std::max<std::int64_t>(counted_cpus, 1);
}

std::set<unsigned> DiscoveryContext::cpus_to_spare() const {
  return section.isolated || !root.has_sysfs() ? std::set<unsigned>{} : isolated_cpus(root);
}

std::vector<Path> DiscoveryContext::look_in(const Path& directory, const char* glob) {
  // A plain name is looked up directly, since the cost of listing /proc grows with the number of processes.
  const bool is_one_name = std::string_view(glob).find_first_of("*?[") == std::string_view::npos;
  std::vector<Path> found = is_one_name ? std::vector{root / directory / glob} : list(root / directory, glob);
  if (is_one_name && !present(found[0])) found.clear();
  absence = found.empty() ? "this machine has no " : "there is nothing to sample in ";
  absence += (root / directory / glob).native();
  if (!found.empty() && !(section.include.empty() && section.exclude.empty())) {
    absence += " that include and exclude allow";
  }
  return found;
}

std::string DiscoveryContext::number(const std::string& pci_address) {
  auto& known = keep<std::map<std::string, std::size_t>>();
  return std::to_string(known.try_emplace(pci_address, known.size()).first->second);
}

std::string DiscoveryContext::fingerprint(const Path& file) const {
  struct stat status {};
  if (stat(file.c_str(), &status) != 0) return "";
  return file.native() + (root.has_sysfs() ? std::to_string(status.st_ino) : "");
}

}  // namespace hwtap::engine

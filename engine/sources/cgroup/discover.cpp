// Which control groups to read: a private engine's own, and those that the section's globs match.
#include <algorithm>

#include "engine/sources/cgroup/probe.hpp"

namespace hwtap::engine {
namespace cgroup {
namespace {

constexpr std::size_t kMostGroups = 1024;
constexpr std::string_view kMounts = "/sys/fs/cgroup";

using Groups = std::map<std::string, Directories>;

// Whether a comma-separated list has this name.
bool lists(std::string_view names, const std::string& name) {
  return (',' + std::string(names) + ',').find(',' + name + ',') != std::string::npos;
}

Directories hierarchies(const Root& root) {
  const Path top = root / kMounts.substr(1);
  Directories found;
  for (const Path& mount : present(top / "cgroup.controllers") ? std::vector<Path>() : list(top, "[cm]*")) {
    for (const char* controller : {"cpu", "cpuacct", "memory"}) {
      if (lists(mount.filename().native(), controller)) found.try_emplace(controller, mount);
    }
  }
  if (found.empty() || present(top / "unified")) found[""] = present(top / "unified") ? top / "unified" : top;
  return found;
}

// The group at the top of a controller's mount. In a container with no cgroup namespace, that may be the
// container's own group and not the root.
std::string mounted_from(std::string_view mounts, const std::string& controller) {
  std::string top;
  while (!mounts.empty()) {
    std::string_view line = take_line(mounts);
    const bool is_it = controller.empty() ? line.find(" - cgroup2 ") != line.npos
                                          : line.find(" - cgroup ") != line.npos &&
                                                lists(line.substr(line.rfind(' ') + 1), controller);
    for (int skipped = 0; skipped < 3; ++skipped) take_word(line);
    const std::string_view from = take_word(line);
    if (is_it && take_word(line).starts_with(kMounts)) top = from;
  }
  return top;
}

bool has_quota(const Path& directory) {
  const std::string quota = text_of(directory / "cpu.max") + text_of(directory / "cpu.cfs_quota_us");
  return !quota.empty() && is_digit(quota.front());
}

// Adds the engine's own groups, and each group above them that has a CPU quota.
void add_own(const Root& root, const Directories& tops, Groups& groups) {
  const std::string own = text_of(root / "proc/self/cgroup");
  KeptFile mounts(root / "proc/self/mountinfo");
  mounts.read(0);
  for (std::string_view rest = own; !rest.empty();) {
    std::string_view line = trim(take_line(rest));
    line.remove_prefix(line.find(':') + 1);
    const std::string_view controllers = line.substr(0, line.find(':'));
    for (const auto& [controller, top] : tops) {
      if (!lists(controllers, controller) || controllers.size() == line.size()) continue;
      const std::string from = mounted_from(mounts.text(), controller);
      // A group's throttling is counted where the quota is, which may be above it.
      for (Path path = line.substr(controllers.size() + 1), first = path;; path = path.parent_path()) {
        const Path below = path.lexically_relative(from.empty() ? "/" : from);
        if (below.empty() || std::count(below.begin(), below.end(), "..") > 0) break;
        const Path directory = below == "." ? top : top / below;
        if (path == first || has_quota(directory)) groups[path][controller] = directory;
        if (below == ".") break;
      }
    }
  }
}

void add_matches(std::string_view glob, const Directories& tops, Groups& groups) {
  if (glob.starts_with(kMounts)) glob.remove_prefix(kMounts.size());
  for (const auto& [controller, top] : tops) {
    for (const Path& directory : expand(top, Path(glob).relative_path())) {
      if (std::error_code ignored; !std::filesystem::is_directory(directory, ignored)) continue;
      groups[directory == top ? Path("/") : "/" / directory.lexically_relative(top)][controller] = directory;
    }
  }
}

}  // namespace
}  // namespace cgroup

void discover_cgroup(DiscoveryContext& context) {
  const std::vector<std::string>& globs = context.section.include;
  const bool wants_own = context.settings.is_private || (context.settings.sources && globs.empty());
  context.absence = globs.empty() ? "no control group is named; list globs in [source.cgroup] include"
                                  : "no control group matches [source.cgroup] include; the globs begin at " +
                                        std::string(cgroup::kMounts);
  if (!wants_own && globs.empty()) return;
  const cgroup::Directories tops = cgroup::hierarchies(context.root);
  cgroup::Groups groups;
  if (wants_own) cgroup::add_own(context.root, tops, groups);
  for (const std::string& glob : globs) cgroup::add_matches(trim(glob), tops, groups);
  const Filter filter(SourceSettings{.exclude = context.section.exclude});
  std::erase_if(groups, [&](const auto& group) {
    return !filter.wants({group.first, group.first.substr(1)});
  });
  for (std::size_t planned = 0; const auto& [path, directories] : groups) {
    if (planned == cgroup::kMostGroups) {
      context.warnings.emplace_back(
          "over 1024 control groups match, and the rest are left out; narrow [source.cgroup] include");
      break;
    }
    const std::size_t before = context.plans.size();
    cgroup::plan_group(context, path, directories);
    planned += context.plans.size() > before;
  }
}

}  // namespace hwtap::engine

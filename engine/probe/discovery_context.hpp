// What a source's discover function is given: the machine to look at, its settings, and a list for the plans
// that it makes. The engine calls that function again from time to time, with a new context.
#pragma once

#include <any>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/access/exposure.hpp"
#include "engine/probe/probe.hpp"

namespace hwtap::engine {

// Applies a section's `include` and `exclude` globs.
class Filter {
 public:
  explicit Filter(const SourceSettings& section) : include_(section.include), exclude_(section.exclude) {}

  // Whether to sample a device that goes by any of these names.
  bool wants(std::initializer_list<std::string> names) const;
  // Whether `include` has this very name, and not just a glob that matches it.
  bool asks_for(const std::string& name) const;

 private:
  std::vector<std::string> include_;
  std::vector<std::string> exclude_;
};

// Whether values that the kernel keeps from ordinary users must stay out of the segment.
inline bool hides_privileged(const Settings& settings, const Sampling& sampling) {
  return settings.readers.everyone() && !sampling.is_public;
}

// Lets a probe that finds its files after discovery tell which are privileged. The probe must then flag their
// metrics, or leave them out if `hides` is set.
struct FilePrivilege {
  Path root;
  bool is_public = false;
  bool hides = true;

  bool is_privileged(const Path& file) const { return !is_public && !ExposureJudge(root).is_open(file); }
};

// Whether the text of a device's power/runtime_status says that it is suspended, or about to be.
inline bool is_asleep(std::string_view power_state) { return power_state.starts_with("suspend"); }

struct DiscoveryContext {
  const Root& root;
  const Settings& settings;
  const SourceSettings& section;

  // Whatever the source wants to keep from one discovery to the next: text by key, and see keep().
  std::map<std::string, std::string>& notes;
  std::any& kept;

  std::vector<Plan> plans;
  std::vector<std::string> warnings;
  std::string absence;  // what to tell the user if there are no plans
  std::int64_t counted_cpus = 0;
  ExposureJudge exposure{root / ""};

  // The source's own state, made at the first call and kept between discoveries.
  template <class State>
  State& keep() {
    return kept.has_value() ? std::any_cast<State&>(kept) : kept.emplace<State>();
  }

  // The number of CPUs, at least 1. Offline CPUs count, since most reads cost as much for them.
  std::int64_t cpu_count();

  Filter filter() const { return Filter(section); }

  FilePrivilege file_privilege() const {
    return {root / "", section.sampling.is_public, hides_privileged(settings, section.sampling)};
  }

  // The CPUs that no read may interrupt: the isolated and nohz_full ones. Empty if the section allows such
  // reads, or if the root is a capture.
  std::set<unsigned> cpus_to_spare() const;

  // Lists the entries of a directory under the root that match a glob. Sets `absence` too, in case no plan
  // comes of them.
  std::vector<Path> look_in(const Path& directory, const char* glob);

  // Numbers devices in the order in which they are first found. Each keeps its number, whichever others come
  // and go. It uses keep(), so the source cannot.
  std::string number(const std::string& pci_address);

  // Text for Plan::fingerprint that changes when the kernel makes the file again, which leaves the old
  // descriptors dead.
  std::string fingerprint(const Path& file) const;
};

}  // namespace hwtap::engine

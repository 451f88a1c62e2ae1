// One look at the machine by one source.
#pragma once

#include <any>
#include <set>

#include "engine/access/exposure.hpp"
#include "engine/probe/probe.hpp"

namespace hwtap::engine {

// A section's `include` and `exclude`.
class Filter {
 public:
  explicit Filter(const SourceSettings& section) : include_(section.include), exclude_(section.exclude) {}

  // `names` are all those of one device.
  bool wants(std::initializer_list<std::string> names) const;
  bool asks_for(const std::string& name) const;

 private:
  std::vector<std::string> include_;
  std::vector<std::string> exclude_;
};

// Whether values that the kernel keeps from ordinary users must stay out of the segment.
inline bool hides_privileged(const Settings& settings, const Sampling& sampling) {
  return settings.readers.everyone() && !sampling.is_public;
}

// For a probe that finds its files after the survey. It flags the metrics of those that are privileged, or
// leaves them out if they are to be hidden.
struct FileStanding {
  Path root;
  bool is_public = false;
  bool hides = true;

  bool is_privileged(const Path& file) const { return !is_public && !ExposureJudge(root).is_open(file); }
};

// From the text of a device's power/runtime_status.
inline bool is_asleep(std::string_view power_state) { return power_state.starts_with("suspend"); }

struct DiscoveryContext {
  const Root& root;
  const Settings& settings;
  const SourceSettings& section;

  // Whatever the source wants to keep from one survey to the next.
  std::map<std::string, std::string>& notes;
  std::any& kept;

  std::vector<Plan> plans;
  std::vector<std::string> warnings;
  std::string absence;  // why, if there are no plans
  std::int64_t counted_cpus = 0;
  ExposureJudge exposure{root / ""};

  template <class State>
  State& keep() {
    return kept.has_value() ? std::any_cast<State&>(kept) : kept.emplace<State>();
  }

  // Online or not, since the cost of most reads goes by all. At least 1.
  std::int64_t cpu_count();

  Filter filter() const { return Filter(section); }

  FileStanding file_standing() const {
    return {root / "", section.sampling.is_public, hides_privileged(settings, section.sampling)};
  }

  // The isolated and nohz_full CPUs, unless the section allows reads that interrupt them.
  // Reading a capture interrupts none.
  std::set<unsigned> cpus_to_spare() const;

  // The entries that match, with `absence` set in case nothing comes of them.
  std::vector<Path> look_in(const Path& directory, const char* glob);

  // Numbers devices in the order that it first hears of them. Each keeps its own, whichever others come and
  // go.
  std::string number(const std::string& pci_address);

  // Differs when the kernel has made a file again, which leaves the old descriptors dead.
  std::string fingerprint(const Path& file) const;
};

}  // namespace hwtap::engine

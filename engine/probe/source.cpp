#include "engine/probe/source.hpp"

namespace hwtap::engine {

std::vector<std::string> names_of(std::span<const Source> sources) {
  std::vector<std::string> names;
  for (const Source& source : sources) names.emplace_back(source.name);
  return names;
}

const SourceSettings& section_of(const Source& source, const Settings& settings) {
  static const SourceSettings defaults;
  const auto section = settings.sections.find(std::string(source.name));
  return section == settings.sections.end() ? defaults : section->second;
}

std::string why_off(const Source& source, const Settings& settings, const Root& root) {
  const std::string name(source.name);
  if (settings.sources) {
    return settings.sources->contains(name) ? ""
                                            : name + " is not among the sources that the engine was given";
  }
  if (source.origin == Source::Origin::live_kernel && !root.live()) {
    return name + " asks the running kernel, so --root turns it off; name it in --sources to have it";
  }
  return section_of(source, settings).enabled ? "" : "[source." + name + "] says enabled = false";
}

std::vector<Source> enabled_sources(std::span<const Source> sources, const Settings& settings,
                                    const Root& root) {
  std::vector<Source> enabled;
  for (const Source& source : sources) {
    if (why_off(source, settings, root).empty()) enabled.push_back(source);
  }
  return enabled;
}

void verify_settings(std::span<const Source> sources, const Settings& settings) {
  for (const Source& source : sources) {
    if (source.verify != nullptr) source.verify(settings);
  }
}

}  // namespace hwtap::engine

#pragma once

#include <span>

#include "engine/probe/discovery_context.hpp"

namespace hwtap::engine {

struct Source {
  enum class Finds {
    once,        // its probes notice new devices themselves
    rarely,      // little but a reboot changes what it finds
    repeatedly,  // devices come and go between surveys
    often,       // and until the next context, one that has been replaced would still look live
  };

  enum class From {
    root,
    live_kernel,    // so it is off under another root, unless it is named
    configuration,  // so a problem with an entry is worth a warning
  };

  // Whether ordinary users may have its values, where its section does not say `public = true`.
  enum class Values {
    privileged,
    as_open_as_its_files,  // those of its probes, its plans' other files, and its devices
  };

  std::string_view name;
  void (*discover)(DiscoveryContext& context);
  Finds finds;
  const char* remedy = "";  // if it finds nothing
  Values values = Values::privileged;
  From from = From::root;
  const char* devices = nullptr;                       // a glob for the nodes in /dev that its library opens
  void (*verify)(const Settings& settings) = nullptr;  // throws if the engine should not start
};

std::span<const Source> all_sources();
std::vector<std::string> source_names();

// Empty if the source is to be sampled.
std::string why_off(const Source& source, const Settings& settings, const Root& root);

}  // namespace hwtap::engine

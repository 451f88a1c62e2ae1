#pragma once

#include <span>

#include "engine/sources/survey.hpp"

namespace hwtap::engine {

struct Source {
  enum class Finds {
    once,        // its probes notice new devices themselves
    repeatedly,  // devices come and go between surveys
    often,       // and until the next survey, one that has been replaced would still look live
  };

  enum class From {
    root,
    live_kernel,    // so it is off under another root, unless it is named
    configuration,  // so a problem with an entry is worth a warning
  };

  std::string_view name;
  void (*discover)(Survey& survey);
  Finds finds;
  From from = From::root;
  void (*verify)(const Settings& settings) = nullptr;  // throws if the engine should not start
};

std::span<const Source> all_sources();
std::vector<std::string> source_names();

}  // namespace hwtap::engine

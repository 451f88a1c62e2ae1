#pragma once

#include <span>

#include "engine/sources/survey.hpp"

namespace hwtap::engine {

struct Source {
  enum class Finds {
    once,        // its probes notice new devices themselves
    repeatedly,  // devices come and go between surveys
    configured,  // only what the configuration lists
  };

  std::string_view name;
  void (*discover)(Survey& survey);
  Finds finds;
};

std::span<const Source> all_sources();
std::vector<std::string> source_names();

}  // namespace hwtap::engine

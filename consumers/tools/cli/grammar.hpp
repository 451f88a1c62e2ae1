// The commands and options of hwtap, with their help.
#pragma once

#include <CLI/CLI.hpp>
#include <map>
#include <optional>

namespace hwtap::cli {

struct EngineOption {
  const char* name;
  const char* type;
  const char* help;
};

inline constexpr std::array<EngineOption, 6> kEngineOptions{{
    {"--config", "FILE", "A TOML configuration"},
    {"--root", "DIR", "Read proc and sys under this directory"},
    {"--period", "TIME",
     "Time between samples, where a source allows it (default 100ms). Beside --segment, a request to that "
     "engine"},
    {"--cpu", "N", "The CPU for the sampling thread"},
    {"--sources", "A,B", "Only these sources"},
    {"--readers", "WHO", "owner (default), group:NAME or everyone"},
}};

// Each option's text as the user typed it, whether before the command or after.
struct TypedText {
  std::multimap<std::string, std::string> options;
  std::vector<std::string> patterns;
  std::vector<std::string> files;

  CLI::Option* add(CLI::App& app, const std::string& names, const char* type, const char* help) {
    const std::string name = names.substr(names.find("--"));
    return app.add_option(names)
        ->description(help)
        ->type_name(type)
        ->allow_extra_args(false)
        ->take_all()
        ->each([this, name](const std::string& value) { options.emplace(name, value); });
  }

  std::optional<std::string> last(const std::string& name) const {
    const auto [first, end] = options.equal_range(name);
    return first == end ? std::nullopt : std::optional(std::prev(end)->second);
  }
};

void declare_commands(CLI::App& app, TypedText& typed);

}  // namespace hwtap::cli

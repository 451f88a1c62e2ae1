#include "engine/daemon/options.hpp"

#include <CLI/CLI.hpp>

#include "engine/config/config_file.hpp"
#include "engine/sources/table.hpp"
#include "shm/support/error.hpp"
#include "shm/support/text.hpp"

namespace hwtap::engine {
namespace {

constexpr const char* kExamples = R"(Examples:
  hwtapd                                   sample all that this user may read
  hwtapd --period 1ms --cpu 1 --sources cpu,net
  sudo hwtapd --readers everyone           one engine for all users of the node
  hwtapd --config hwtap.toml --segment lab

It stays in the foreground, and prints "ready" once every group has been tried.
Options override the configuration file.)";

// Puts an option's value in place, if it was given, and its name in any refusal.
template <class Target, class Parse>
void take(const CLI::App& app, const std::string& name, Target& target, Parse parse) {
  if (app.count(name) == 0) return;
  try {
    target = parse(app[name]->results().back());
  } catch (const UsageError& error) {
    throw UsageError(name + ": " + error.what());
  }
}

}  // namespace

std::optional<Settings> parse_options(int argc, char** argv) {
  CLI::App app("Samples this node's hardware counters into shared memory, for hwtap and libhwtap to read.",
               "hwtapd");
  app.footer(kExamples);
  app.set_version_flag("--version", "hwtapd " HWTAP_VERSION);
  const auto add = [&](const char* name, const char* type, const std::string& help) {
    return app.add_option(name)->description(help)->type_name(type);
  };
  add("--config", "FILE", "A TOML configuration");
  add("--segment", "NAME", "A file name in /dev/shm, or a path (default hwtap.UID)");
  add("--root", "DIR", "Read proc and sys under this directory");
  add("--period", "TIME", "Time between samples, where a source allows it (default 100ms)");
  add("--cpu", "N", "The CPU for the sampling thread");
  add("--sources", "A,B", "Only these of " + join(source_names(), ", "))->take_all();
  add("--readers", "WHO", "owner (default), group:NAME or everyone");
  app.add_flag("--private")->group("");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(printable(error.what()) + "; see hwtapd --help");
  }

  Settings settings;
  if (app.count("--config") > 0) settings = read_config(app["--config"]->results().back(), source_names());
  const auto named = [](const std::string& text) {
    if (text.empty()) throw UsageError("the name is empty; give one");
    return text;
  };
  take(app, "--segment", settings.segment, named);
  take(app, "--root", settings.root, named);
  take(app, "--period", settings.period, parse_period);
  take(app, "--cpu", settings.cpu, parse_cpu);
  take(app, "--readers", settings.readers, parse_readers);
  take(app, "--sources", settings.sources,
       [&](const std::string&) { return parse_sources(app["--sources"]->results(), source_names()); });
  settings.is_private = app.count("--private") > 0;
  return settings;
}

}  // namespace hwtap::engine

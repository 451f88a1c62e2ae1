#include "consumers/cli/request.hpp"

#include <CLI/CLI.hpp>
#include <charconv>
#include <map>

#include "shm/support/error.hpp"
#include "shm/support/quantity.hpp"
#include "shm/support/text.hpp"

namespace hwtap::cli {
namespace {

using namespace std::chrono_literals;

constexpr const char* kExamples = R"(Examples:
  hwtap top                                   an overview of this node, live
  hwtap run -- make -j8                       what the hardware did meanwhile
  hwtap record -o a.hwtap -- ./app && hwtap report a.hwtap
  hwtap list 'net.*'
  hwtap get memory.MemAvailable 'cpu.time{cpu=0}'
  hwtap get 'net.?x_bytes{device=lo}' --json
  hwtap watch 'disk.*_bytes' --period 10ms -i 100ms -n 50 --csv

A pattern is a shell glob on the name, with any of the labels in braces. Quote it.
If no engine is running, or an engine option is given, hwtap starts a private one.)";

struct EngineOption {
  const char* name;
  const char* type;
  const char* help;
};

constexpr std::array<EngineOption, 6> kEngineOptions{{
    {"--config", "FILE", "A TOML configuration"},
    {"--root", "DIR", "Read proc and sys under this directory"},
    {"--period", "TIME", "Time between samples, where a source allows it (default 100ms)"},
    {"--cpu", "N", "The CPU for the sampling thread"},
    {"--sources", "A,B", "Only these sources"},
    {"--readers", "WHO", "owner (default), group:NAME or everyone"},
}};

// The text of each option, wherever on the line it stood.
struct Typed {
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

void add_common(CLI::App& app, Typed& typed) {
  typed.add(app, "--segment", "NAME", "The engine to read (default: $HWTAP_SEGMENT, else a running one)");
  for (const EngineOption& option : kEngineOptions) {
    typed.add(app, option.name, option.type, option.help)->group("Engine options");
  }
}

CLI::App& add_command(CLI::App& app, Typed& typed, const char* name, const char* help, const char* patterns) {
  CLI::App& command = *app.add_subcommand(name, help);
  command.add_option("PATTERN", typed.patterns, patterns)->type_name("");
  command.add_flag("--json")->description("Print JSON");
  add_common(command, typed);
  return command;
}

void add_run_commands(CLI::App& app, Typed& typed) {
  const auto add = [&](const char* name, const char* help, const char* metrics) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help);
    typed.add(command, "-m,--metric", "PATTERN", metrics);
    return command;
  };
  const auto add_file = [&](CLI::App& command, const char* name, const char* help) {
    command.add_option(name)->description(help)->type_name("")->required()->each(
        [&](const std::string& path) { typed.files.push_back(path); });
  };
  CLI::App& run = add("run", "Run a command, and say what the hardware did meanwhile",
                      "Show these metrics; may be repeated (default: an overview)");
  typed.add(run, "--json", "FILE", "Write the whole summary here too");
  add_common(run, typed);
  run.footer(
      "The command comes last: hwtap run [OPTIONS] -- COMMAND [ARGUMENT...]\nA private engine samples every "
      "10ms.");

  CLI::App& record = add("record", "Keep every sample and mark, of a command or until Ctrl-C",
                         "Keep only these metrics; may be repeated (default: all)");
  typed.add(record, "-o,--output", "FILE", "The recording to make; or DIR/, for one from each node")
      ->required();
  record.add_flag("-f,--force")->description("Overwrite the file if it exists");
  add_common(record, typed);
  record.footer(
      "Any command comes last: hwtap record -o FILE [OPTIONS] -- COMMAND [ARGUMENT...]\nA private engine "
      "samples every 10ms.");

  CLI::App& mpi = add("mpi", "Run each rank of an MPI job, for one report at MPI_Finalize",
                      "Show these metrics; may be repeated (default: an overview)");
  typed.add(mpi, "--json", "FILE", "Write the whole report here too");
  typed.add(mpi, "--record", "DIR", "Leave a recording of each node here, even if the job is killed");
  mpi.add_flag("-f,--force")->description("Overwrite recordings that are there");
  add_common(mpi, typed);
  mpi.footer("The program comes last: mpirun -n 64 hwtap mpi [OPTIONS] ./app [ARGUMENT...]");

  CLI::App& serve = add("serve", "Serve /metrics for Prometheus", "Only these metrics; may be repeated");
  typed.add(serve, "--listen", "ADDRESS:PORT", "Where to listen (default 127.0.0.1:9747)");
  typed.add(serve, "--window", "TIME", "How far back a fast gauge's minimum and maximum go (default 60s)");
  add_common(serve, typed);

  CLI::App& exporting = add("export", "Turn a recording into CSV, or a trace for Perfetto",
                            "Only these metrics; may be repeated");
  add_file(exporting, "FILE", "A recording, or a directory of a job's");
  exporting.add_flag("--csv")->description("A row for each value, region and mark");
  exporting.add_flag("--perfetto")->description("A JSON trace, with counters as rates")->excludes("--csv");
  typed.add(exporting, "-o,--output", "FILE", "Where to write (default: standard output)");

  CLI::App& report = add("report", "Turn a recording into one page of findings and charts",
                         "Only these metrics; may be repeated");
  add_file(report, "FILE", "A recording, or a directory of a job's");
  typed.add(report, "-o,--output", "FILE", "The page to write (default report.html)");
  typed.add(report, "--json", "FILE", "Write the summary of hwtap run --json too");

  CLI::App& compare =
      add("compare", "Rank what differs between two runs", "Only these metrics; may be repeated");
  add_file(compare, "GOOD", "From hwtap run --json");
  add_file(compare, "BAD", "The same, of the run to explain");
  typed.add(compare, "-n,--count", "N", "How many differences to show (default 15)");
  compare.add_flag("--json")->description("Print JSON, with every difference");
}

// The words of a command to run are its own, whatever they look like. They begin after --, or at the first
// that is no option and no option's value. Returns how many are hwtap's, and where the command's begin.
std::pair<int, int> split_at_command(int argc, char** argv) {
  bool runs = false;
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word == "--") return runs ? std::pair(i, i + 1) : std::pair(argc, argc);
    if (!word.starts_with('-')) {
      if (runs) return {i, i};
      runs = word == "run" || word == "record" || word == "mpi";
      if (!runs) break;
    } else if (word.starts_with("--") ? word.find('=') == word.npos && word != "--force" && word != "--help"
                                      : word == "-m" || word == "-o") {
      ++i;
    }
  }
  return {argc, argc};
}

std::chrono::nanoseconds parse_interval(std::string text, Command command) {
  // As in xbutil top.
  const std::string_view number = trim(text);
  if (command == Command::top && !number.empty() && is_digit(number.back())) text = std::string(number) + 's';
  try {
    const std::chrono::nanoseconds interval = parse_duration(text);
    if (interval < 100us || interval > 24h)
      throw UsageError(quote(text) + " is out of range; give 100us to 24h");
    return interval;
  } catch (const UsageError& error) {
    throw UsageError(std::string(command == Command::serve ? "--window: " : "--interval: ") + error.what());
  }
}

std::uint64_t parse_count(std::string_view text) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc{} || end != text.end() || count == 0) {
    throw UsageError("--count: " + quote(text) + " is not understood; give a whole number from 1");
  }
  return count;
}

void refuse_extras(const CLI::App& app) {
  const std::vector<std::string> extras = app.remaining(true);
  const bool has_command = !app.get_subcommands().empty();
  const auto extra = std::ranges::find_if(extras, [](const std::string& word) { return word != "--"; });
  if (extra == extras.end()) {
    if (has_command) return;
    throw UsageError("name a command, such as top, run, get or doctor; see hwtap --help");
  }
  if (*extra == "help") throw UsageError("help is an option here; run hwtap --help, or hwtap COMMAND --help");
  std::vector<std::string> known;
  if (!extra->starts_with('-') && has_command) {
    throw UsageError("hwtap " + app.get_subcommands().front()->get_name() + " takes no argument such as " +
                     quote(*extra) + "; see its --help");
  }
  if (!extra->starts_with('-')) {
    for (const CLI::App* command : app.get_subcommands({})) known.push_back(command->get_name());
    throw UsageError("unknown command " + quote(*extra) + "; the nearest is '" + nearest(*extra, known)[0] +
                     "' (of " + join(known, ", ") + ")");
  }
  const CLI::App& scope = has_command ? *app.get_subcommands().front() : app;
  for (const CLI::Option* option : scope.get_options()) {
    for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
  }
  if (has_command && *extra == "--csv")
    throw UsageError("only watch and export print CSV; for one reading, use watch -n 1 --csv");
  const std::string guess = nearest(*extra, known)[0];
  if (guess == *extra) throw UsageError(guess + " belongs after the command; move it there");
  throw UsageError("unknown option " + quote(*extra) + "; the nearest is " + guess + ", and hwtap " +
                   (has_command ? scope.get_name() + ' ' : "") + "--help lists all");
}

}  // namespace

std::optional<Request> parse_request(int argc, char** argv) {
  CLI::App app("Shows this node's hardware counters, which hwtapd samples into shared memory.", "hwtap");
  app.footer(kExamples);
  app.set_version_flag("--version", "hwtap " HWTAP_VERSION);
  app.require_subcommand(0, 1)->allow_extras();
  Typed typed;
  add_common(app, typed);
  CLI::App& top = *app.add_subcommand("top", "Show the node live, with a page for each kind of device");
  typed.add(top, "-i,--interval", "SECONDS", "Time between updates (default 1)");
  typed.add(top, "-d,--card", "CARD", "Open the FPGA page, on the card with this number or PCI address");
  top.add_flag("--once")->description("Print every page once, as plain text");
  add_common(top, typed);
  add_command(app, typed, "list", "Describe metrics", "Which metrics (default: all)");
  add_command(app, typed, "get", "Print the latest values", "Which metrics (default: all)");
  CLI::App& watch = add_command(app, typed, "watch", "Print values and rates as they change",
                                "Which metrics (default: an overview)");
  watch.add_flag("--csv")->description("Print CSV, a row for each value")->excludes("--json");
  typed.add(watch, "-i,--interval", "TIME", "Time between updates (default 1s)");
  typed.add(watch, "-n,--count", "N", "Stop after this many updates");
  CLI::App& info = *app.add_subcommand("info", "Describe the machine: CPUs, caches, NUMA nodes and devices");
  info.add_flag("--json")->description("Print JSON, with the names of PAPI_hw_info_t");
  add_common(info, typed);
  add_common(*app.add_subcommand(
                 "doctor", "Say what is sampled, what is not and why, and what makes this machine noisy"),
             typed);
  add_run_commands(app, typed);
  const auto [own_words, first_of_command] = split_at_command(argc, argv);
  try {
    app.parse(own_words, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw UsageError(printable(error.what()) + "; see hwtap --help");
  }
  refuse_extras(app);

  Request request;
  const CLI::App& chosen = *app.get_subcommands().front();
  request.command =
      std::map<std::string, Command>{
          {"list", Command::list},     {"get", Command::get},         {"watch", Command::watch},
          {"top", Command::top},       {"info", Command::info},       {"doctor", Command::doctor},
          {"run", Command::run},       {"record", Command::record},   {"export", Command::export_recording},
          {"report", Command::report}, {"compare", Command::compare}, {"mpi", Command::mpi},
          {"serve", Command::serve}}
          .at(chosen.get_name());
  const auto has = [&](const char* name) {
    const CLI::Option* option = chosen.get_option_no_throw(name);
    return option != nullptr && option->count() > 0;
  };
  request.format = has("--json")       ? Format::json
                   : has("--csv")      ? Format::csv
                   : has("--perfetto") ? Format::perfetto
                                       : Format::table;
  request.once = has("--once");
  request.force = has("--force");
  request.output = typed.last(request.command == Command::mpi ? "--record" : "--output");
  request.listen = typed.last("--listen").value_or("127.0.0.1:9747");
  if (request.command == Command::serve)
    request.interval = parse_interval(typed.last("--window").value_or("60s"), request.command);
  request.json_path = typed.last("--json");
  request.words = typed.files;
  request.words.insert(request.words.end(), argv + first_of_command, argv + argc);
  if ((request.command == Command::run || request.command == Command::mpi) && request.words.empty())
    throw UsageError("name a command to run: hwtap " + chosen.get_name() + " -- COMMAND");
  if (request.command == Command::export_recording && request.format == Format::table)
    throw UsageError("name a format: --csv or --perfetto");
  request.card = typed.last("--card");

  for (const std::string& pattern : typed.patterns) request.patterns.emplace_back(pattern);
  if (const auto interval = typed.last("--interval"))
    request.interval = parse_interval(*interval, request.command);
  if (const auto count = typed.last("--count")) request.count = parse_count(*count);
  request.segment = typed.last("--segment");
  for (const auto& [name, value] : typed.options) {
    if (name == "--metric") request.patterns.emplace_back(value);
    if (std::ranges::count(kEngineOptions, name, &EngineOption::name) == 0) continue;
    if (request.segment) {
      throw UsageError(name +
                       " starts a private engine, and --segment reads a running one; give one or the other");
    }
    request.engine_options.insert(request.engine_options.end(), {name, value});
  }
  return request;
}

}  // namespace hwtap::cli

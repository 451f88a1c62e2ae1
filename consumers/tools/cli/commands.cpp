#include "consumers/tools/cli/commands.hpp"

#include <fmt/chrono.h>
#include <sys/ioctl.h>

#include <csignal>
#include <cstdio>
#include <set>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "consumers/render/commands/hardware.hpp"
#include "consumers/render/commands/values.hpp"
#include "consumers/render/units.hpp"
#include "consumers/tools/cli/connection.hpp"
#include "consumers/tools/cli/runs.hpp"
#include "consumers/tools/doctor/doctor.hpp"
#include "consumers/tools/top/top.hpp"
#include "shm/clock.hpp"

#ifdef HWTAP_PROMETHEUS
#include "consumers/tools/serve/server.hpp"
#endif

namespace hwtap::cli {
namespace {

using stream::Observer;

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::runtime_error("cannot write the output: " + error_text(errno));
  }
}

std::string page(const std::vector<std::string>& lines) { return join(lines, "\n") + '\n'; }

void list(const Request& request, Connection& connection) {
  render::Entries entries;
  for (const hwtap_metric metric : connection.select(request.patterns)) {
    entries.push_back(&connection.reader().describe(metric));
  }
  print(request.format == Format::json ? render::entries_json(entries)
                                       : page(render::entries_table(entries)));
}

void get(const Request& request, Connection& connection) {
  const std::vector<hwtap_metric> metrics = connection.select(request.patterns);
  Observer observer(connection.reader());
  if (request.format == Format::json) return print(render::values_json(observer.observe(metrics)));
  observer.await_rates(metrics);
  print(page(render::values_table(observer.observe(metrics))));
}

std::vector<hwtap_metric> watched(const Request& request, Connection& connection) {
  const std::vector<hwtap_metric> all = connection.select(request.patterns);
  std::vector<hwtap_metric> headlines = all;
  std::erase_if(headlines, [&](hwtap_metric metric) {
    return (connection.reader().describe(metric).metric.flags & shm::kHeadline) == 0;
  });
  return request.patterns.empty() && !headlines.empty() ? headlines : all;
}

// On a terminal each update replaces the last, and is cut to fit. Elsewhere they follow one another.
std::string frame(std::vector<std::string> lines, bool first) {
  const std::string clock = fmt::format("{:%F %T}", render::local_time(std::time(nullptr)));
  winsize window{};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0) return (first ? "" : "\n") + clock + '\n' + page(lines);
  const std::size_t room = window.ws_row > 4 ? window.ws_row - 2U : lines.size();
  if (lines.size() > room) {
    const std::size_t hidden = lines.size() - room + 1;
    lines.resize(room);
    lines.back() = fmt::format("... and {} more; narrow the pattern, or pipe the output", hidden);
  }
  // Home, clear, and no wrapping until the frame ends.
  return "\x1b[H\x1b[J\x1b[?7l" + clock + "  (Ctrl-C ends)\n" + page(lines) + "\x1b[?7h";
}

// False if one of the signals came first.
bool sleep_until(std::int64_t deadline_ns, const sigset_t& signals) {
  for (;;) {
    const std::int64_t left_ns = std::max<std::int64_t>(deadline_ns - monotonic_ns(), 0);
    const timespec left = to_timespec(left_ns);
    if (sigtimedwait(&signals, nullptr, &left) > 0) return false;
    if (errno != EINTR) return true;
  }
}

sigset_t hold_endings() {
  sigset_t endings;
  sigemptyset(&endings);
  sigaddset(&endings, SIGINT);
  sigaddset(&endings, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &endings, nullptr);
  return endings;
}

// Signals wait only while we sleep, so that Ctrl-C still works when the output is blocked. The exit status
// then says that the last update may be cut short.
bool pause_until(std::int64_t deadline_ns) {
  const sigset_t endings = hold_endings();
  const bool slept = sleep_until(deadline_ns, endings);
  if (slept) pthread_sigmask(SIG_UNBLOCK, &endings, nullptr);
  return slept;
}

void watch(const Request& request, Connection& connection) {
  Observer observer(connection.reader());
  if (request.format == Format::table) observer.await_rates(watched(request, connection));
  if (request.format == Format::csv) print(render::kCsvHeader);
  std::int64_t deadline_ns = monotonic_ns();
  for (std::uint64_t updates = 1;; ++updates) {
    const render::Observations seen = observer.observe(watched(request, connection));
    const std::int64_t wall_offset_ns = clock_ns(CLOCK_REALTIME) - monotonic_ns();
    switch (request.format) {
      case Format::table:
        print(frame(render::values_table(seen), updates == 1));
        break;
      case Format::json:
        print(render::update_json(seen, wall_offset_ns));
        break;
      default:
        print(render::update_csv(seen, wall_offset_ns));
        break;
    }
    deadline_ns = std::max(deadline_ns + request.interval.count(), monotonic_ns());
    if (updates == request.count || !pause_until(deadline_ns)) return;
    connection.reader().follow();
  }
}

void show_top(const Request& request, Connection& connection) {
  const top::Options options{request.interval, request.card};
  if (!request.once && isatty(STDOUT_FILENO) != 0) {
    if (request.card) connection.await_sources();
    return top::run_on_terminal(connection.reader(), options);
  }
  connection.await_sources();
  print(top::plain_text(connection.reader(), options));
}

[[maybe_unused]] std::string withheld_text(const Request& request, Connection& connection) {
  std::set<std::string> sources;
  for (const model::Pattern& pattern :
       request.patterns.empty() ? std::vector{model::Pattern("*")} : request.patterns) {
    for (const hwtap_metric metric : connection.reader().list(pattern, model::is_privileged_reading))
      sources.insert(printable(connection.reader().describe(metric).metric.source));
  }
  if (sources.empty()) return "";
  return "hwtap: the privileged values of " + join({sources.begin(), sources.end()}, ", ") +
         " are not served; public = true in their section of the engine's configuration gives them to "
         "anyone\n";
}

void serve([[maybe_unused]] const Request& request, [[maybe_unused]] Connection& connection) {
#ifdef HWTAP_PROMETHEUS
  // Before the server's threads have the reader.
  const std::string withheld = withheld_text(request, connection);
  prometheus::Server server(connection.reader(), {request.patterns, request.listen, request.interval});
  const sigset_t endings = hold_endings();
  tell(withheld);
  print("Serving http://" + server.address() + "/metrics\n");
  while (sleep_until(monotonic_ns() + server.keep_up().count(), endings)) continue;
#else
  throw std::runtime_error(
      "this hwtap was built without prometheus-cpp and CivetWeb; install those, and build again");
#endif
}

void info(const Request& request, Connection& connection) {
  print((request.format == Format::json ? render::info_json
                                        : render::info_text)(connection.reader().hardware()));
}

void examine(const Request& request, Connection& connection) {
  using namespace std::chrono_literals;
  stream::Attachment& reader = connection.reader();
  if (!reader.alive()) {
    const std::string fault =
        "the engine of " + quote(reader.path()) + " is dead or stopped, and every value is stale";
    print("Engine: dead or stopped\n");
    throw std::runtime_error(fault + "; start hwtapd again, or remove that file");
  }
  if (connection.is_private()) {
    connection.await_sources();
    // A group's first read also declares it, so its cost shows in the second.
    std::this_thread::sleep_for(1600ms);
  }
  doctor::Diagnosis diagnosis = doctor::examine_sources(reader);
  if (!diagnosis.fault.empty()) {
    // On a busy machine any group may be late for a moment.
    std::this_thread::sleep_for(500ms);
    diagnosis = doctor::examine_sources(reader);
  }
  const std::string which = !connection.is_private()         ? "alive at " + printable(reader.path())
                            : request.engine_options.empty() ? "none is running, so this is a private one"
                                                             : "a private one";
  print(fmt::format("Engine: {}, sampling on CPU {}\n\n{}\n{}", which, reader.hardware().sampler_cpu,
                    diagnosis.text, doctor::examine_noise(reader)));
  if (!diagnosis.fault.empty()) throw std::runtime_error(diagnosis.fault);
}

}  // namespace

int carry_out(const Request& request) {
  if (request.command == Command::export_recording) return export_recording(request);
  if (request.command == Command::report) return report(request);
  if (request.command == Command::compare) return compare_runs(request);
  if (request.command == Command::run) return run(request);
  if (request.command == Command::record) return record(request);
  if (request.command == Command::mpi) return run_with_mpi(request);
  Connection connection(request);
  connection.require(request.patterns);

  const std::map<Command, void (*)(const Request&, Connection&)> shows{
      {Command::list, list}, {Command::get, get},        {Command::watch, watch}, {Command::top, show_top},
      {Command::info, info}, {Command::doctor, examine}, {Command::serve, serve}};
  shows.at(request.command)(request, connection);
  return 0;
}

}  // namespace hwtap::cli

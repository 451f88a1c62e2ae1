#include "consumers/cli/runs.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/resource.h>

#include <functional>

#include "consumers/analysis/follower.hpp"
#include "consumers/analysis/live_feed.hpp"
#include "consumers/analysis/output.hpp"
#include "consumers/analysis/process.hpp"
#include "consumers/compare/compare.hpp"
#include "consumers/display/units.hpp"
#include "consumers/launch/command.hpp"
#include "consumers/launch/marks_directory.hpp"
#include "consumers/recording/exports.hpp"
#include "consumers/recording/recorder.hpp"
#include "consumers/recording/report.hpp"
#include "shm/support/error.hpp"
#include "shm/support/text.hpp"

namespace hwtap::cli {
namespace {

using recording::OutputFile;

void tell(const std::string& text) { (void)std::fwrite(text.data(), 1, text.size(), stderr); }

void require_engine(Connection& connection) {
  if (!connection.reader().alive())
    throw std::runtime_error("the engine of " + quote(connection.reader().path()) +
                             " has stopped; start hwtapd again");
  connection.await_sources();
}

// Runs the command, if there is one, and feeds the sink until it ends. `go_on` is asked after each poll.
int follow(const Request& request, Connection& connection, analysis::FeedOptions options,
           analysis::Sink& sink, const std::function<bool()>& go_on) {
  const std::string segment = connection.reader().path();
  launch::Command command;
  const launch::MarksDirectory marks;
  options.marks_directory = marks.path();
  options.patterns = request.patterns;
  analysis::LiveFeed feed(api::Locator(segment.c_str()), options, sink);
  const bool has_command = !request.words.empty();
  const std::int64_t children_before_ns = analysis::cpu_time_ns(RUSAGE_CHILDREN);
  // A private engine samples the command's groups, and any that its user has named.
  feed.start({.command = request.words,
              .cgroups = connection.is_private() || !has_command ? std::vector<std::string>()
                                                                 : analysis::own_cgroups()});
  const std::int64_t own_before_ns = analysis::cpu_time_ns(RUSAGE_SELF);
  if (has_command)
    command.start(request.words,
                  {"HWTAP_SEGMENT=" + segment, std::string(analysis::kMarksVariable) + '=' + marks.path()});
  std::chrono::nanoseconds pause = std::chrono::milliseconds(1);
  while (go_on() && !command.await_end(pause)) pause = feed.poll();

  analysis::End end{.time_ns = shm::monotonic_ns(),
                    .follower_cpu_ns = analysis::cpu_time_ns(RUSAGE_SELF) - own_before_ns};
  if (has_command) {
    end.cpus = analysis::allowed_cpus(command.pid());
    end.status = command.reap();
    end.cpu_ns = analysis::cpu_time_ns(RUSAGE_CHILDREN) - children_before_ns;
  }
  feed.finish(end);
  return end.status.value_or(0);
}

Descriptor create_recording(const std::string& path, bool force) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (force ? 0 : O_EXCL), 0666));
  if (file) return file;
  if (errno == EEXIST)
    throw std::runtime_error(quote(path) + " exists; name another file, or add --force to overwrite it");
  throw std::runtime_error("cannot write " + quote(path) + ": " + error_text(errno));
}

std::string recorded_text(const std::string& path, const recording::Recorder::Counts& counts) {
  return fmt::format(
      "Recorded {} samples of {} values and {} marks in {} ({}). Missed: {} samples, {} marks{}.\n",
      counts.samples, counts.values, counts.marks, quote(path),
      display::readable(static_cast<double>(counts.bytes), "bytes"), counts.missed_samples, counts.lost_marks,
      counts.gaps == 0 ? "" : fmt::format(", and {} gaps with no engine", counts.gaps));
}

std::vector<recording::Outline> open_recordings(const Request& request) {
  std::vector<recording::Outline> recordings = recording::outlines_of(request.words[0]);
  recording::require_matches(recordings, request.patterns);
  for (const recording::Outline& one : recordings) {
    if (!one.warning.empty()) tell("hwtap: warning: " + one.warning + '\n');
  }
  return recordings;
}

}  // namespace

int run(const Request& request, Connection& connection) {
  require_engine(connection);
  std::optional<OutputFile> json;
  if (request.json_path) json.emplace(*request.json_path);
  analysis::Follower follower(request.patterns);
  const int status =
      follow(request, connection, {.wants_all = json.has_value()}, follower, [] { return true; });
  const analysis::Summary& summary = follower.finish();
  tell('\n' + analysis::summary_text(summary));
  try {
    if (json) {
      json->add(analysis::summary_json(summary));
      json->flush();
    }
    return status;
  } catch (const std::runtime_error& error) {
    tell(std::string("hwtap: ") + error.what() + '\n');
    return std::max(status, 1);
  }
}

int record(const Request& request, Connection& connection) {
  require_engine(connection);
  const std::string path = request.output.value_or("");
  recording::Recorder recorder(create_recording(path, request.force));

  bool told = false;
  const auto is_sound = [&] {
    if (recorder.error() != 0 && !std::exchange(told, true))
      tell("hwtap: cannot write " + quote(path) + ": " + error_text(recorder.error()) +
           "; the recording stops here, and what it has can be read\n");
    return recorder.error() == 0;
  };
  if (request.words.empty()) tell("Recording until Ctrl-C.\n");
  int status = 0;
  try {
    status = follow(request, connection, {.keeps_only_patterns = true}, recorder, [&] {
      recorder.flush_if_due();
      return is_sound() || !request.words.empty();
    });
  } catch (const launch::CannotRun&) {
    if (!request.force) unlink(path.c_str());
    throw;
  }
  recorder.flush();
  if (!is_sound()) return std::max(status, 1);
  tell(recorded_text(path, recorder.counts()));
  return status;
}

int export_recording(const Request& request) {
  const std::vector<recording::Outline> recordings = open_recordings(request);
  OutputFile out(request.output.value_or("-"));
  (request.format == Format::csv ? recording::export_csv : recording::export_perfetto)(recordings,
                                                                                       request.patterns, out);
  return 0;
}

int report(const Request& request) {
  const std::vector<recording::Outline> recordings = open_recordings(request);
  std::optional<OutputFile> json;
  if (request.json_path) json.emplace(*request.json_path);
  OutputFile page(request.output.value_or("report.html"));
  recording::write_report(recordings, request.patterns, page, json ? &*json : nullptr);
  if (!request.output) tell("Wrote report.html.\n");
  return 0;
}

int compare_runs(const Request& request) {
  const compare::Comparison comparison =
      compare::compare(request.words[0], request.words[1], request.patterns);
  OutputFile out("-");
  out.add(request.format == Format::json ? compare::comparison_json(comparison)
                                         : compare::comparison_text(comparison, request.count.value_or(15)));
  out.flush();
  return 0;
}

}  // namespace hwtap::cli

#include "consumers/cli/runs.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <filesystem>
#include <functional>
#include <thread>

#include "consumers/analysis/follower.hpp"
#include "consumers/analysis/live_feed.hpp"
#include "consumers/analysis/output.hpp"
#include "consumers/analysis/privilege.hpp"
#include "consumers/analysis/process.hpp"
#include "consumers/display/units.hpp"
#include "consumers/launch/command.hpp"
#include "consumers/launch/marks_directory.hpp"
#include "consumers/launch/meeting.hpp"
#include "consumers/recording/output_file.hpp"
#include "consumers/recording/recorder.hpp"
#include "shm/support/error.hpp"
#include "shm/support/text.hpp"

namespace hwtap::cli {
namespace {

using recording::OutputFile;

void require_engine(Connection& connection) {
  if (!connection.reader().alive())
    throw std::runtime_error("the engine of " + quote(connection.reader().path()) +
                             " has stopped; start hwtapd again");
  connection.await_sources();
}

// Runs the command, if there is one, and feeds the sink until it ends. `go_on` is asked after each poll.
int follow(const Request& request, Connection& connection, analysis::FeedOptions options,
           analysis::Sink& sink, const std::function<bool()>& go_on, launch::Meeting* meeting = nullptr) {
  const std::string segment = connection.reader().path();
  launch::Command command;
  const launch::MarksDirectory marks;
  options.marks_directory = marks.path();
  options.patterns = request.patterns;
  analysis::LiveFeed feed({{api::Locator(segment.c_str())}}, options, sink);
  const bool has_command = !request.words.empty();
  const std::int64_t children_before_ns = analysis::cpu_time_ns(RUSAGE_CHILDREN);
  // A private engine samples the command's groups, and any that its user has named.
  feed.start({.command = request.words,
              .cgroups = connection.is_private() || !has_command ? std::vector<std::string>()
                                                                 : analysis::own_cgroups()});
  const std::int64_t own_before_ns = analysis::cpu_time_ns(RUSAGE_SELF);
  const std::vector<std::string> environment{"HWTAP_SEGMENT=" + segment,
                                             std::string(analysis::kMarksVariable) + '=' + marks.path()};
  if (has_command) command.start(request.words, environment);
  if (meeting != nullptr) meeting->open_to_guests(environment);
  std::chrono::nanoseconds pause = std::chrono::milliseconds(1);
  while (go_on() && !command.await_end(pause)) pause = feed.poll();

  analysis::End end{.time_ns = shm::monotonic_ns(),
                    .follower_cpu_ns = analysis::cpu_time_ns(RUSAGE_SELF) - own_before_ns};
  if (has_command) {
    end.cpus = analysis::allowed_cpus(command.pid());
    end.status = command.reap();
    end.cpu_ns = analysis::cpu_time_ns(RUSAGE_CHILDREN) - children_before_ns;
  }
  while (meeting != nullptr && has_command && go_on() && !meeting->try_to_close()) {
    std::this_thread::sleep_for(feed.poll());
    end.time_ns = shm::monotonic_ns();
  }
  // The guests' commands are not our children.
  if (meeting != nullptr && meeting->had_guests()) end = {.time_ns = end.time_ns, .status = end.status};
  feed.finish(end);
  return end.status.value_or(0);
}

std::string recorded_text(const std::string& path, const recording::Recorder::Counts& counts) {
  return fmt::format(
      "Recorded {} samples of {} values and {} marks in {} ({}). Missed: {} samples, {} marks{}.\n",
      counts.samples, counts.values, counts.marks, quote(path),
      display::readable(static_cast<double>(counts.bytes), "bytes"), counts.missed_samples, counts.lost_marks,
      counts.gaps == 0 ? "" : fmt::format(", and {} gaps with no engine", counts.gaps));
}

int run_unrecorded(const Request& request, const std::vector<std::string>& environment) {
  launch::Command command;
  if (!request.words.empty()) command.start(request.words, environment);
  while (!command.await_end(std::chrono::seconds(1))) continue;
  return request.words.empty() ? 0 : command.reap();
}

bool has_a_launcher() {
  return std::ranges::any_of(std::array{"PMIX_RANK", "PMI_RANK", "SLURM_PROCID", "LOCAL_RANK"},
                             [](const char* name) { return secure_getenv(name) != nullptr; });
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
      if (analysis::has_privileged_values(summary)) json->keep_private();
      json->add(analysis::summary_json(summary));
      json->flush();
    }
    return status;
  } catch (const std::runtime_error& error) {
    tell(std::string("hwtap: ") + error.what() + '\n');
    return std::max(status, 1);
  }
}

int record(const Request& request) {
  std::string path = request.output.value_or("");
  const bool is_directory = path.ends_with('/') || std::filesystem::is_directory(path);
  std::optional<launch::Meeting> meeting;
  std::optional<Connection> connection;
  Descriptor file;
  try {
    if (is_directory) {
      path = recording::node_file_in(path);
      meeting.emplace(std::filesystem::weakly_canonical(path));
    }
    if (!meeting || meeting->is_host()) {
      connection.emplace(request).require(request.patterns);
      require_engine(*connection);
      file = recording::create_recording(path, request.force);
    }
  } catch (const std::runtime_error& error) {
    // One node's trouble must not fail a job. A rank may also start after its node's first has come and gone.
    if (!is_directory || request.words.empty() || !has_a_launcher() ||
        dynamic_cast<const UsageError*>(&error) != nullptr)
      throw;
    meeting.reset();
    connection.reset();
    tell(std::string("hwtap: warning: this command runs unrecorded: ") + error.what() + '\n');
  }
  if (!file) return run_unrecorded(request, meeting ? meeting->environment() : std::vector<std::string>());
  recording::Recorder recorder(std::move(file));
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
    status = follow(
        request, *connection, {.keeps_only_patterns = true}, recorder,
        [&] {
          recorder.flush_if_due();
          return is_sound() || !request.words.empty();
        },
        meeting ? &*meeting : nullptr);
  } catch (const launch::CannotRun&) {
    if (!request.force) unlink(path.c_str());
    throw;
  }
  recorder.flush();
  if (!is_sound()) return std::max(status, 1);
  tell(recorded_text(path, recorder.counts()));
  return status;
}

}  // namespace hwtap::cli

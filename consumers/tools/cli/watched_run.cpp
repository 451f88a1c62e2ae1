#include "consumers/tools/cli/watched_run.hpp"

#include <sys/resource.h>

#include <fstream>
#include <thread>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "consumers/stream/process.hpp"
#include "consumers/tools/launch/marks_directory.hpp"
#include "consumers/tools/launch/overhead_meter.hpp"

namespace hwtap::cli {
namespace {

using namespace std::chrono_literals;

// Neither a segment nor a directory, so that no other engine stands in for one that is missing.
constexpr const char* kNowhere = "/dev/null";

constexpr std::int64_t kLookAtCommandEveryNs = 250'000'000;

// This works on a process that has ended, until it is reaped.
bool has_changed_user(pid_t process) {
  std::ifstream status("/proc/" + std::to_string(process) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("Uid:"))
      return !line.starts_with("Uid:\t" + std::to_string(getuid()) + '\t' + std::to_string(geteuid()) + '\t');
  }
  return false;
}

// At the hard limit the kernel kills this process, and the command would go with it.
void require_cpu_time() {
  rlimit limit{};
  if (getrlimit(RLIMIT_CPU, &limit) == 0 && limit.rlim_max != RLIM_INFINITY &&
      seconds_of(stream::cpu_time_ns(RUSAGE_SELF)) > 0.6 * static_cast<double>(limit.rlim_max))
    throw std::runtime_error("hwtap has used most of the CPU time that ulimit -t allows it");
}

bool is_users_mistake(const std::exception& error, const Arguments& args) {
  const auto* refusal = dynamic_cast<const launch::EngineRefused*>(&error);
  const auto* unopened = dynamic_cast<const shm::AttachError*>(&error);
  return dynamic_cast<const UsageError*>(&error) != nullptr ||
         dynamic_cast<const launch::NoSuchMetric*>(&error) != nullptr ||
         (refusal != nullptr && refusal->status() == 2) || (unopened != nullptr && args.engine.segment);
}

}  // namespace

void WatchedRun::connect(launch::EngineUse use) {
  try {
    use.is_beside_command = command_.pid() != 0;
    if (use.is_beside_command) widen_to_parents_cpus();
    auto& connection = connection_.emplace(args_.engine, use);
    if (!use.is_beside_command || std::ranges::count(args_.engine.options, "--sources") > 0)
      connection.await_sources();
    if (connection.is_private() && command_.pid() != 0)
      connection.private_engine()->require_spare_tasks("the command's");
    connection.require(args_.patterns);
    if (!connection.reader().alive() && !connection.is_private())
      throw std::runtime_error("the engine of " + quote(connection.reader().path()) +
                               " has stopped; start hwtapd again");
    for (const auto& note :
         {connection.late_sources(),
          connection.hold_requested_period(args_.command == "record" ? args_.patterns : model::Patterns())}) {
      if (note) notes_.push_back(*note);
      if (note && args_.command == "record") tell("hwtap: " + *note + '\n');
    }
  } catch (const std::exception& error) {
    if (command_.pid() == 0 || is_users_mistake(error, args_)) throw;
    // A shared engine may come back, so only a private one is given up.
    if (connection_ && connection_->is_private()) connection_.reset();
    notes_.push_back(std::string("It has no engine: ") + error.what() + '.');
    tell(std::string("hwtap: warning: this command runs with no engine: ") + error.what() + '\n');
  }
}

// Runs a step of following, unless an earlier one has failed. A failure does not stop the command.
bool WatchedRun::attempt(const std::function<void()>& step) {
  if (has_failed_) return false;
  try {
    step();
  } catch (const std::exception& error) {
    if (command_.pid() == 0) throw;
    has_failed_ = true;
    // This message allocates nothing, since memory may be what has run out.
    (void)std::fprintf(stderr, "hwtap: warning: the command runs on unfollowed: %s\n", error.what());
  }
  return !has_failed_;
}

void WatchedRun::await_command(stream::LiveFeed* feed, CpuGuard* cpus, const std::function<bool()>& go_on) {
  const std::int64_t began_ns = monotonic_ns();
  std::int64_t next_look_ns = began_ns;
  std::chrono::nanoseconds pause = 2ms;
  bool goes_on = true;
  attempt([&] { goes_on = go_on(); });
  while (goes_on && !(has_failed_ ? command_.await_end(1s) : command_.await_end(pause, feed->doorbell()))) {
    attempt([&] {
      pause = feed->poll();
      if (const std::int64_t now_ns = monotonic_ns(); cpus != nullptr) {
        if (now_ns >= next_look_ns) {
          cpus->keep_clear();
          require_cpu_time();
          // Most commands that pin themselves do so early.
          next_look_ns = now_ns + std::min(2 * (now_ns - began_ns), kLookAtCommandEveryNs);
        }
        pause = std::min(pause, std::chrono::nanoseconds(next_look_ns - now_ns));
      }
      goes_on = go_on();
    });
  }
}

bool WatchedRun::follow(stream::FeedOptions options, stream::Sink& sink, const std::function<bool()>& go_on,
                        launch::RecorderElection* election) {
  const int least_status = args_.json_path || args_.output ? 1 : 0;
  command_.take_signals(least_status);
  std::optional<launch::MarksDirectory> marks;
  std::optional<stream::LiveFeed> feed;
  std::optional<CpuGuard> cpus;
  launch::PrivateEngine* const own_engine = connection_ ? connection_->private_engine() : nullptr;
  std::vector<std::string> environment;
  const bool has_begun = attempt([&] {
    if (command_.pid() != 0)
      cpus.emplace(command_.pid(), own_engine,
                   own_engine == nullptr ? 0 : connection_->reader().hardware().sampler_cpu)
          .keep_clear();
    const std::string segment = connection_ ? connection_->reader().path() : kNowhere;
    if (connection_) environment.push_back("HWTAP_SEGMENT=" + segment);
    try {
      environment.push_back(std::string(shm::kMarksVariable) + '=' + marks.emplace().path());
    } catch (const std::runtime_error& error) {
      notes_.push_back(std::string("Regions and slow marks were not followed: ") + error.what() + '.');
    }
    options.marks_directory = marks ? marks->path() : kNowhere;
    options.patterns = args_.patterns;
    // A private engine knows its own fine period, and a period that the user has chosen stands.
    if (own_engine != nullptr || args_.engine.requested_period) options.fine_period_ns = shm::kNoPeriod;
    // A private engine samples the command's groups, and any that its user has named.
    const bool takes_all_groups = command_.pid() == 0 || own_engine != nullptr;
    feed.emplace(std::vector<stream::EngineChoice>{{stream::Locator(segment.c_str())}}, options, sink)
        .start({.command = args_.words,
                .cgroups = takes_all_groups ? std::vector<std::string>() : stream::own_cgroups(),
                .notes = notes_});
  });
  const std::int64_t children_before_ns = stream::cpu_time_ns(RUSAGE_CHILDREN);
  const std::int64_t own_before_ns = stream::cpu_time_ns(RUSAGE_SELF);
  const launch::OverheadMeter overhead(own_engine, command_.witness_pid());
  command_.start(environment);
  try {
    if (election != nullptr) election->open_to_guests(environment);
  } catch (const std::runtime_error& error) {
    tell(std::string("hwtap: warning: ") + error.what() + '\n');
  }

  await_command(feed ? &*feed : nullptr, cpus ? &*cpus : nullptr, go_on);
  model::End end{.time_ns = monotonic_ns(),
                 .follower_cpu_ns = stream::cpu_time_ns(RUSAGE_SELF) - own_before_ns,
                 .overhead = overhead.so_far()};
  attempt([&] { feed->sample_edge(); });
  end.overhead.cpu_ns = overhead.so_far().cpu_ns;
  if (command_.pid() != 0) {
    attempt([&] {
      end.cpus = stream::allowed_cpus(command_.pid());
      cpus->account_in(end);
      if (!has_changed_user(command_.pid())) return;
      feed->poll();
      if (!feed->has_seen_marks()) {
        end.notes.emplace_back(
            "The command changed its user, and no marks came. It can send none if it is set-id, or has lost "
            "HWTAP_MARKS.");
      }
    });
    ending_ = command_.reap();
    end.status = ending_.status;
    end.cpu_ns = stream::cpu_time_ns(RUSAGE_CHILDREN) - children_before_ns;
  }
  attempt([&] {
    while (election != nullptr && command_.pid() != 0 && go_on() && !election->try_to_close()) {
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(feed->poll(), 20ms));
      end.time_ns = monotonic_ns();
    }
    // The guests' commands are not this process's children, so CPU times and CPUs would be incomplete.
    if (election != nullptr && election->had_guests())
      end = {.time_ns = end.time_ns, .status = end.status, .notes = end.notes, .overhead = overhead.so_far()};
    feed->finish(end);
  });
  if (own_engine != nullptr) own_engine->dismiss();
  return has_begun;
}

void WatchedRun::run_unfollowed(const std::vector<std::string>& environment) {
  connection_.reset();
  command_.take_signals(0);
  command_.start(environment);
  while (!command_.await_end(1s)) continue;
  ending_ = command_.reap();
}

}  // namespace hwtap::cli

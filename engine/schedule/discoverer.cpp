#include "engine/schedule/discoverer.hpp"

#include <algorithm>
#include <utility>

#include "engine/probe/privilege.hpp"
#include "engine/schedule/pace.hpp"
#include "engine/schedule/threads.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {

using namespace std::chrono_literals;

Discoverer::Discoverer(const Source& source, EngineParts engine)
    : source_(source),
      name_(source.name),
      engine_(engine),
      section_(section_of(source, engine.settings)),
      gives_warnings_(!engine.settings.is_private) {}

// A source that throws has found nothing, and its message is the reason.
DiscoveryContext Discoverer::discover() {
  DiscoveryContext context{engine_.root, engine_.settings, section_, notes_, kept_};
  try {
    discover_with_privilege(source_, context);
  } catch (const std::exception& error) {
    context.plans.clear();
    context.absence = error.what();
  }
  const bool has_own_remedy = context.absence.find("; ") != std::string::npos;
  if (*source_.remedy != '\0' && !has_own_remedy) context.absence += std::string("; ") + source_.remedy;
  return context;
}

// A source whose first discovery was slow still gets half a second for its reads, though the engine is ready.
Discoverer::TimePoint Discoverer::deadline_for_first_reads() const {
  const TimePoint now = Countdown::Clock::now();
  return is_first_round_ ? std::max(engine_.start_up.sampled.deadline(), now + 500ms) : now + 100ms;
}

// Waits for the tasks' first reads until the deadline.
SourceStatus Discoverer::publish_status(const DiscoveryContext& found, std::span<const TaskRecord> tasks,
                                        TimePoint deadline) {
  SourceEvidence evidence{.source = name_,
                          .is_named = engine_.settings.sources.has_value(),
                          .absence = found.absence,
                          .warnings = found.warnings};
  for (const TaskRecord& record : tasks) {
    if (record.task->has_ended()) continue;
    FirstReadResult result{.task = record.task->name(), .warns = record.warns};
    if (record.first_read.wait_until(deadline) == std::future_status::ready)
      result.problem = record.first_read.get();
    result.has_metrics = record.task->has_metrics();
    evidence.first_reads.push_back(std::move(result));
  }
  SourceStatus status = status_of(evidence);
  for (const std::string& warning : status.warnings) {
    if (gives_warnings_ && given_warnings_.insert(warning).second) engine_.warnings.add(warning);
  }
  gives_warnings_ &= status.awaits_read;
  engine_.publisher.set_state({name_, status.state, status.reason, status.awaits_read});
  return status;
}

std::optional<Discoverer::TimePoint> Discoverer::run_round() {
  const std::int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  DiscoveryContext found = discover();
  const Duration cpu_time(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);

  StartUp& start_up = engine_.start_up;
  engine_.reconciler.reserve_for(found.plans, section_.sampling);
  if (is_first_round_) {
    start_up.discovered.arrive();
    start_up.discovered.wait();
  }
  for (std::string& failure : engine_.reconciler.reconcile(name_, found.plans, section_.sampling))
    engine_.warnings.add(std::move(failure));

  const std::vector<TaskRecord> tasks = engine_.reconciler.tasks_of(name_);
  const TimePoint deadline = deadline_for_first_reads();
  const SourceStatus status = publish_status(found, tasks, deadline);
  if (std::exchange(is_first_round_, false)) {
    // The engine does this for all tasks when it becomes ready, which may have been before these started.
    if (deadline > start_up.sampled.deadline()) {
      for (const TaskRecord& record : tasks) record.task->declare_if_unread();
    }
    start_up.sampled.arrive();
  }

  const bool all_started =
      std::ranges::all_of(tasks, [](const TaskRecord& record) { return record.first_read.valid(); });
  const std::optional<Duration> period = rediscovery_period(
      source_, {.has_tasks = !tasks.empty(),
                .is_settled = status.state == shm::SourceState::sampled && !status.awaits_read && all_started,
                .root_is_live = engine_.root.live(),
                .cpu_time = cpu_time});
  if (!period) return std::nullopt;
  const TimePoint next_round = Countdown::Clock::now() + time_to_chores(*period);
  // Commands wait for the state, so it must change when the reads return, and not only at the next round.
  if (status.awaits_read) publish_status(found, tasks, next_round);
  return next_round;
}

}  // namespace hwtap::engine

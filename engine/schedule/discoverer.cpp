#include "engine/schedule/discoverer.hpp"

#include <algorithm>
#include <utility>

#include "engine/probe/privilege.hpp"
#include "engine/schedule/pace.hpp"
#include "engine/schedule/threads.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {

using namespace std::chrono_literals;

namespace {

bool has_returned(const TaskRecord& record) {
  return record.first_read.valid() && record.first_read.wait_for(0s) == std::future_status::ready;
}

}  // namespace

StartUp::StartUp(std::size_t sources, bool hurries)
    : discovered(sources + 1, 300ms, hurries ? 20ms : 300ms),
      sampled(sources, 900ms, hurries ? 150ms : 900ms) {}

Discoverer::Discoverer(const Source& source, EngineParts engine)
    : source_(source),
      name_(source.name),
      engine_(engine),
      section_(section_of(source, engine.settings)),
      gives_warnings_(!engine.settings.is_private) {}

void Discoverer::enter(Phase phase, TimePoint deadline) {
  phase_ = phase;
  phase_began_ = Countdown::Clock::now();
  deadline_ = deadline;
}

// A source that throws has found nothing, and its message is the reason.
void Discoverer::discover() {
  const std::int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
  DiscoveryContext& context =
      found_.emplace(DiscoveryContext{engine_.root, engine_.settings, section_, notes_, kept_});
  try {
    discover_with_privilege(source_, context);
  } catch (const std::exception& error) {
    context.plans.clear();
    context.absence = error.what();
  }
  const bool has_own_remedy = context.absence.find("; ") != std::string::npos;
  if (*source_.remedy != '\0' && !has_own_remedy) context.absence += std::string("; ") + source_.remedy;
  cpu_time_ = Duration(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
  engine_.reconciler.reserve_for(context.plans, section_.sampling);
  if (engine_.start_up != nullptr) engine_.start_up->discovered.arrive();
  enter(Phase::awaiting_other_sources, TimePoint::max());
}

void Discoverer::start_tasks() {
  for (std::string& failure : engine_.reconciler.reconcile(name_, found_->plans, section_.sampling))
    engine_.warnings.add(std::move(failure));
  tasks_ = engine_.reconciler.tasks_of(name_);
  // A source whose first discovery was slow still gets half a second for its reads, though the engine is
  // ready.
  TimePoint deadline = Countdown::Clock::now() + (is_first_round_ ? 500ms : 100ms);
  if (engine_.start_up != nullptr) deadline = std::max(deadline, engine_.start_up->sampled.deadline());
  enter(Phase::awaiting_first_reads, deadline);
}

bool Discoverer::awaits_reads() const {
  return Countdown::Clock::now() < deadline_ && std::ranges::any_of(tasks_, [](const TaskRecord& record) {
           return !record.task->has_ended() && !has_returned(record);
         });
}

// Waiting would hold a thread. A job that is due now goes behind those that it waits for, so one look is
// usually enough, and the pauses grow with the wait.
WorkerPool::Turn Discoverer::look_again() const {
  const TimePoint now = Countdown::Clock::now();
  const TimePoint next =
      std::min(now + std::clamp<Duration>((now - phase_began_) / 8, 20us, 250ms), deadline_);
  return {next.time_since_epoch().count(), WorkerPool::kUrgent};
}

SourceStatus Discoverer::publish_status() {
  SourceEvidence evidence{.source = name_,
                          .is_named = engine_.settings.sources.has_value(),
                          .absence = found_->absence,
                          .warnings = found_->warnings};
  for (const TaskRecord& record : tasks_) {
    if (record.task->has_ended()) continue;
    FirstReadResult result{.task = record.task->name(), .warns = record.warns};
    if (has_returned(record)) result.problem = record.first_read.get();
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

// Publishes the round's outcome. Returns false if no other round is needed.
bool Discoverer::conclude() {
  const SourceStatus status = publish_status();
  // The engine does this for all tasks when it becomes ready, which may have been before these started.
  if (std::exchange(is_first_round_, false) && status.awaits_read) {
    for (const TaskRecord& record : tasks_) record.task->declare_if_unread();
  }
  if (StartUp* start_up = std::exchange(engine_.start_up, nullptr)) start_up->sampled.arrive();
  const bool all_started =
      std::ranges::all_of(tasks_, [](const TaskRecord& record) { return record.first_read.valid(); });
  const std::optional<Duration> period = rediscovery_period(
      source_, {.has_tasks = !tasks_.empty(),
                .is_settled = status.state == shm::SourceState::sampled && !status.awaits_read && all_started,
                .root_is_live = engine_.root.live(),
                .engine_rests = engine_.settings.resting_period != Duration::zero(),
                .cpu_time = cpu_time_});
  if (period)
    enter(status.awaits_read ? Phase::awaiting_late_reads : Phase::discovering,
          Countdown::Clock::now() + time_to_chores(*period));
  return period.has_value();
}

WorkerPool::Turn Discoverer::finish_round() {
  phase_ = Phase::discovering;
  found_.reset();
  tasks_.clear();
  return {deadline_.time_since_epoch().count(), 1s};
}

std::optional<WorkerPool::Turn> Discoverer::step() {
  if (phase_ == Phase::discovering) discover();
  if (phase_ == Phase::awaiting_other_sources) {
    if (engine_.start_up != nullptr && !found_->plans.empty() && !engine_.start_up->discovered.is_over())
      return look_again();
    start_tasks();
  }
  if (phase_ == Phase::awaiting_first_reads) {
    if (awaits_reads()) return look_again();
    if (!conclude()) return std::nullopt;
  }
  // Commands wait for the state, so it must change when the reads return, and not only at the next round.
  if (phase_ == Phase::awaiting_late_reads) {
    if (awaits_reads()) return look_again();
    publish_status();
  }
  return finish_round();
}

}  // namespace hwtap::engine

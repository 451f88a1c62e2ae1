#include "engine/schedule/supervisor.hpp"

#include <algorithm>
#include <thread>

#include "engine/schedule/threads.hpp"
#include "engine/sources/privilege.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {

using namespace std::chrono_literals;

void Countdown::arrive() {
  const std::scoped_lock lock(mutex_);
  if (--count_ == 0) changed_.notify_all();
}

void Countdown::wait() {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline_, [&] { return count_ == 0; });
}

Pace pace_of(const Plan& plan, const Sampling& section, const Settings& settings) {
  const Sampling& own = plan.sampling ? *plan.sampling : section;
  const bool at_leisure = plan.leisurely && !settings.given_period;
  const Duration usual = at_leisure ? std::max<Duration>(1s, 10 * plan.minimum_period) : settings.period();
  const Duration period = own.period.value_or(std::max(usual, plan.minimum_period));
  return {.period = std::min(period * plan.slowdown, plan.maximum_period),
          .history = own.history.value_or(settings.history),
          .history_is_own = own.history.has_value()};
}

Supervisor::Supervisor(const Source& source, Surroundings around)
    : source_(source), around_(around), aloud_(!around.settings.is_private) {
  const auto& sections = around_.settings.sections;
  if (const auto found = sections.find(std::string(source.name)); found != sections.end())
    section_ = found->second;
}

DiscoveryContext Supervisor::survey() {
  DiscoveryContext survey{around_.root, around_.settings, section_, notes_, kept_};
  try {
    discover_with_privilege(source_, survey);
  } catch (const std::exception& error) {
    survey.plans.clear();
    survey.absence = error.what();
  }
  if (*source_.remedy != '\0' && survey.absence.find("; ") == std::string::npos)
    survey.absence += std::string("; ") + source_.remedy;
  return survey;
}

void Supervisor::reconcile(std::vector<Plan>& plans) {
  std::map<std::string_view, std::string_view> found;
  for (const Plan& plan : plans) found.emplace(plan.name, plan.fingerprint);
  for (const auto& [name, entry] : entries_) {
    const auto plan = found.find(name);
    if (plan == found.end() || plan->second != entry.fingerprint) entry.task->cancel();
  }
  // An ended task is kept for its device's return, until a new segment leaves its rings behind.
  const std::uint32_t generation = around_.publisher.generation();
  if (std::exchange(generation_, generation) != generation) {
    std::erase_if(entries_, [](const auto& entry) { return entry.second.task->lane() == Lane::ended; });
  }
  for (Plan& plan : plans) {
    Entry& entry = entries_[plan.name];
    if (!entry.task) {
      entry.task = std::make_shared<Task>(plan.name, around_.publisher,
                                          pace_of(plan, section_.sampling, around_.settings));
    }
    // A ring has one writer, so a new probe waits for a later survey until the old one has ended.
    if (entry.task->lane() != Lane::ended) continue;
    entry.fingerprint = plan.fingerprint;
    entry.task->set_privileged(plan.privileged);
    entry.warns = plan.warns || source_.from == Source::From::configuration;
    try {
      entry.trial = around_.lanes.start(entry.task, std::move(plan));
    } catch (const std::system_error& error) {
      around_.warnings.add("no thread can be started for " + printable(entry.task->name()) + ": " +
                           error.what() + "; raise the limit on processes");
    }
  }
}

void Supervisor::warn(const std::string& message) {
  if (aloud_ && warned_.insert(message).second) around_.warnings.add(message);
}

// Publishes the source's state.
Supervisor::Progress Supervisor::report(const DiscoveryContext& found,
                                        Countdown::Clock::time_point patience) {
  bool sampled = false;
  bool waiting = false;
  std::string reason = found.absence;
  std::string shortfall;  // of a part, where the rest is sampled
  for (const auto& [name, entry] : entries_) {
    if (entry.task->lane() == Lane::ended) continue;
    if (entry.trial.wait_until(patience) != std::future_status::ready) {
      waiting = true;
      shortfall = std::string(shm::kAwaitedRead) + name + " has not returned";
      continue;
    }
    const std::string& problem = entry.trial.get();
    sampled |= entry.task->has_metrics();
    if (problem.empty()) continue;
    reason = problem;
    if (entry.warns && !waiting && !entry.task->has_metrics()) shortfall = problem;
    if (entry.warns) warn(name + ": " + problem);
  }
  using State = shm::SourceState;
  const State state = sampled ? State::sampled : waiting ? State::starting : State::absent;
  const std::string name(source_.name);
  if (state == State::absent && around_.settings.sources) warn(name + ": " + reason);
  // With no metric at all, a source that was named has just said the same.
  if (sampled || !around_.settings.sources) {
    for (const std::string& warning : found.warnings) warn(warning);
  }
  aloud_ &= waiting;
  around_.publisher.set_state(name, state, state == State::absent ? reason : shortfall);
  return {.sampled = sampled, .waiting = waiting};
}

void Supervisor::run() {
  for (bool first = true;; first = false) {
    const std::int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    DiscoveryContext found = survey();
    const Duration cost(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns);
    for (const Plan& plan : found.plans) {
      if (plan.blocking != Blocking::never) continue;
      around_.lanes.expect(pace_of(plan, section_.sampling, around_.settings).period);
    }
    if (first) {
      around_.surveyed.arrive();
      around_.surveyed.wait();
    }
    reconcile(found.plans);
    // A first survey that was slow leaves its reads as much time as any other.
    const auto now = Countdown::Clock::now();
    const auto patience = first ? std::max(around_.tried.deadline(), now + 500ms) : now + 100ms;
    const auto [sampled, waiting] = report(found, patience);
    if (first && patience > around_.tried.deadline()) {
      for (const auto& [name, entry] : entries_) entry.task->declare_if_unread();
    }
    if (first) around_.tried.arrive();

    const bool all_started = !waiting && std::ranges::all_of(entries_, [](const auto& entry) {
      return entry.second.trial.valid();
    });
    if (source_.from == Source::From::configuration && entries_.empty()) return;
    if (source_.finds == Source::Finds::once && sampled && all_started) return;
    // Most sources find nothing on most machines, and waking for each would cost more than all the sampling.
    Duration pause = entries_.empty() && around_.root.live() ? 4s : 1s;
    if (source_.finds == Source::Finds::often) pause = 100ms;
    if (source_.finds <= Source::Finds::rarely && around_.root.live()) pause = 12s;
    // Surveys take at most about a thousandth of a core.
    pause *= std::clamp<std::int64_t>(1000 * cost / pause, 1, std::min<std::int64_t>(12s / pause, 12));
    const auto next = Countdown::Clock::now() + time_to_chores(pause);
    // Commands wait for the state, so it changes when the reads return and not at the next survey.
    if (waiting) report(found, next);
    std::this_thread::sleep_until(next);
  }
}

}  // namespace hwtap::engine

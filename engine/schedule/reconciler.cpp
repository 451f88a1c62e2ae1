#include "engine/schedule/reconciler.hpp"

#include <system_error>
#include <utility>

#include "base/text.hpp"
#include "engine/schedule/pace.hpp"

namespace hwtap::engine {

void Reconciler::reserve_for(std::span<const Plan> plans, const Sampling& section) {
  for (const Plan& plan : plans) {
    if (plan.blocking == Blocking::never)
      lanes_.reserve_pinned(pace_of(plan, section, settings_).wakeful_period());
  }
}

std::vector<TaskChange> Reconciler::compare(std::span<const Plan> plans, SourceTasks& tasks) const {
  std::vector<WantedTask> wanted;
  wanted.reserve(plans.size());
  for (const Plan& plan : plans) wanted.push_back({plan.name, plan.fingerprint});
  std::vector<KnownTask> known;
  known.reserve(tasks.records.size());
  for (const auto& [name, record] : tasks.records)
    known.push_back({name, record.fingerprint, record.task->has_ended()});
  const std::uint32_t generation = publisher_.generation();
  return changes_needed(wanted, known, std::exchange(tasks.segment_generation, generation) != generation);
}

void Reconciler::launch(TaskRecord& record, Plan& plan, std::vector<std::string>& failures) {
  record.fingerprint = plan.fingerprint;
  record.warns = plan.warns;
  record.task->set_privileged(plan.privileged);
  try {
    record.first_read = lanes_.start(record.task, plan);
  } catch (const std::system_error& error) {
    failures.push_back("no thread can be started for " + printable(plan.name) + ": " + error.what() +
                       "; raise the limit on processes");
  }
}

std::vector<std::string> Reconciler::reconcile(const std::string& source, std::span<Plan> plans,
                                               const Sampling& section) {
  const std::scoped_lock lock(mutex_);
  SourceTasks& tasks = sources_[source];
  std::vector<std::string> failures;
  for (const TaskChange& change : compare(plans, tasks)) {
    using enum TaskChange::Action;
    switch (change.action) {
      case start: {
        Plan& plan = plans[change.plan];
        auto task = std::make_shared<Task>(plan.name, source, publisher_, pace_of(plan, section, settings_));
        launch(tasks.records[change.name] = {.task = std::move(task)}, plan, failures);
        break;
      }
      case restart:
        launch(tasks.records.at(change.name), plans[change.plan], failures);
        break;
      case replace:
      case stop:
        lanes_.stop(*tasks.records.at(change.name).task);
        break;
      case forget:
        tasks.records.erase(change.name);
        break;
    }
  }
  return failures;
}

std::vector<TaskRecord> Reconciler::tasks_of(const std::string& source) {
  const std::scoped_lock lock(mutex_);
  std::vector<TaskRecord> records;
  for (const auto& [name, record] : sources_[source].records) records.push_back(record);
  return records;
}

}  // namespace hwtap::engine

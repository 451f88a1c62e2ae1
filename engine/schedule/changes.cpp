#include "engine/schedule/changes.hpp"

#include <map>

namespace hwtap::engine {

std::vector<TaskChange> changes_needed(std::span<const WantedTask> wanted, std::span<const KnownTask> known,
                                       bool segment_is_new) {
  using enum TaskChange::Action;
  std::map<std::string_view, std::size_t> plan_named;
  for (std::size_t i = 0; i < wanted.size(); ++i) plan_named.emplace(wanted[i].name, i);

  std::vector<TaskChange> changes;
  std::vector<const KnownTask*> task_of_plan(wanted.size());
  for (const KnownTask& task : known) {
    const auto plan = plan_named.find(task.name);
    if (task.has_ended && segment_is_new) {
      changes.push_back({forget, std::string(task.name)});
    } else if (plan == plan_named.end()) {
      if (!task.has_ended) changes.push_back({stop, std::string(task.name)});
    } else {
      task_of_plan[plan->second] = &task;
      if (!task.has_ended && task.fingerprint != wanted[plan->second].fingerprint)
        changes.push_back({replace, std::string(task.name)});
    }
  }
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const KnownTask* task = task_of_plan[i];
    const bool is_running = task != nullptr && !task->has_ended;
    if (is_running || plan_named[wanted[i].name] != i) continue;
    changes.push_back({task == nullptr ? start : restart, std::string(wanted[i].name), i});
  }
  return changes;
}

}  // namespace hwtap::engine

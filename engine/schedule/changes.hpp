// The reconciler's decision, as a plain function: what must change so that the tasks which run are those that
// discovery wants.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hwtap::engine {

// A plan from the latest discovery.
struct WantedTask {
  std::string_view name;
  std::string_view fingerprint;
};

// A task that was started earlier. One that has ended is still known, so that a device which returns gets its
// rings and totals back.
struct KnownTask {
  std::string_view name;
  std::string_view fingerprint;
  bool has_ended = false;
};

struct TaskChange {
  enum class Action {
    start,    // make a task for the plan
    restart,  // give the plan's probe to the task of its name, which has ended
    replace,  // cancel the task. A ring has one writer, so the new probe waits for a later round to restart
              // it
    stop,     // cancel the task, whose device has gone
    forget,   // drop a task that has ended, along with its groups
  };

  Action action;
  std::string name;
  std::size_t plan = 0;  // for start and restart, an index into the wanted tasks

  bool operator==(const TaskChange&) const = default;
};

// A task that no change names is kept as it is. Apply the changes in order: those that end or drop a task
// come first, and the others follow in the order of the plans. Of several plans with one name, the first
// counts. `segment_is_new` says that the engine has moved since the last round, leaving ended tasks' rings
// behind.
std::vector<TaskChange> changes_needed(std::span<const WantedTask> wanted, std::span<const KnownTask> known,
                                       bool segment_is_new);

}  // namespace hwtap::engine

// hwtap's processes and threads count against the same limits as the command's.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace hwtap::launch {

// Whether `count` tasks are at most a quarter of what `ulimit -u` and the control groups leave for the
// command. `running` is how many of those tasks exist already.
bool can_spare_tasks(std::int64_t count, std::int64_t running);

std::int64_t threads_of(pid_t process);

}  // namespace hwtap::launch

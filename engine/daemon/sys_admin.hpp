// Debian's kernels refuse perf_event_open without CAP_SYS_ADMIN, which is too much for a service to keep.
#pragma once

#include "engine/access/root.hpp"
#include "engine/config/settings.hpp"

namespace hwtap::engine {

// If $HWTAP_DROP_SYS_ADMIN is 1, gives that capability up for good. If SMIs are to be sampled, it first opens
// their count on this CPU. Each thread has its own capabilities, so call it before there is a second. Throws
// std::runtime_error.
void drop_sys_admin_if_asked(const Settings& settings, const Root& root, unsigned cpu);

}  // namespace hwtap::engine

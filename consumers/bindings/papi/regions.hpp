// PAPI's high-level calls read each event at both ends of a region and subtract, which would turn two missing
// values into 0. So within those calls an event reads 0 at the beginning, and afterwards its change or -1.
#pragma once

#include <string_view>

#include "consumers/bindings/papi/event.hpp"

namespace hwtap::papi {

enum class RegionCall { none, begin, read, end };

// Runs one of PAPI_hl_region_begin, PAPI_hl_read and PAPI_hl_region_end, and returns its status.
int make_region_call(RegionCall kind, int (*call)(const char*), const char* region) noexcept;

// Whether this thread is within make_region_call(). Async-signal-safe.
bool is_in_region_call() noexcept;

// What the call that is being made must see of an event that it subtracts.
long long read_in_region(Event& event) noexcept;

// Whether the high-level calls subtract this event, given the text of $PAPI_EVENTS.
bool regions_subtract(std::string_view event, std::string_view list);

}  // namespace hwtap::papi

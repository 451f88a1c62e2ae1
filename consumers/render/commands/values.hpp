// Metrics and their values as tables, JSON and CSV.
#pragma once

#include "consumers/stream/handles/observer.hpp"

namespace hwtap::render {

using namespace stream;

using Entries = std::vector<const Entry*>;
using Observations = std::vector<Observation>;

std::vector<std::string> entries_table(const Entries& entries);
std::string entries_json(const Entries& entries);

std::vector<std::string> values_table(const Observations& observations);
std::string values_json(const Observations& observations);

// One update of `hwtap watch`. `wall_offset_ns` is CLOCK_REALTIME minus CLOCK_MONOTONIC.
std::string update_json(const Observations& observations, std::int64_t wall_offset_ns);
std::string update_csv(const Observations& observations, std::int64_t wall_offset_ns);
inline constexpr std::string_view kCsvHeader = "time,metric,value,unit,rate,ratio,status\n";

}  // namespace hwtap::render

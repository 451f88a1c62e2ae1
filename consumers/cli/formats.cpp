#include "consumers/cli/formats.hpp"

#include <fmt/format.h>

#include <cmath>

#include "base/text.hpp"
#include "consumers/display/quoting.hpp"
#include "consumers/display/table.hpp"
#include "consumers/display/units.hpp"
#include "shm/clock.hpp"

namespace hwtap::cli {
namespace {

using display::csv_text;
using display::exact;
using display::identity_members;
using display::json_text;
using display::readable;
using display::Table;
using Align = Table::Align;

const char* status_name(hwtap_status status) {
  constexpr std::array kNames{"ok", "saturated", "stale", "unavailable"};
  return kNames.at(status >= HWTAP_OK && status <= HWTAP_UNAVAILABLE ? status : HWTAP_UNAVAILABLE);
}

std::string seconds(std::int64_t time_ns) { return readable(static_cast<double>(time_ns) * 1e-9, "seconds"); }

std::string number_or(const std::optional<double>& number, const char* none) {
  return number && std::isfinite(*number) ? exact(*number) : none;
}

std::string value_or(const Observation& seen, const char* none) {
  return seen.has_value() && std::isfinite(seen.value.value) ? exact(seen.entry->metric, seen.value) : none;
}

std::string value_members(const Observation& seen) {
  const shm::Metric& metric = seen.entry->metric;
  return fmt::format(R"({},"value":{},"unit":{},"kind":"{}","status":"{}","age_ns":{})",
                     identity_members(metric), value_or(seen, "null"), json_text(metric.unit),
                     shm::kind_name(metric.kind), status_name(seen.status),
                     seen.age_ns ? std::to_string(*seen.age_ns) : "null");
}

std::string json_array(const std::vector<std::string>& objects) {
  return objects.empty() ? "[]\n" : "[\n  " + join(objects, ",\n  ") + "\n]\n";
}

// That of the sample if it has a value, and otherwise that of the look which found none.
std::string wall_time(const Observation& seen, std::int64_t wall_offset_ns) {
  const std::int64_t time_us =
      ((seen.has_value() ? seen.value.time_ns : monotonic_ns()) + wall_offset_ns) / 1000;
  return fmt::format("{}.{:06}", time_us / 1'000'000, time_us % 1'000'000);
}

// A sum of percentages means something only for each of its ticks.
std::string rate_of(const Observation& seen) {
  const std::string& unit = seen.entry->metric.unit;
  return seen.rate && unit != "percent" ? display::readable_rate(*seen.rate, unit) : "";
}

std::string ratio_of(const Observation& seen) {
  const std::string& unit = seen.entry->metric.unit;
  if (!seen.ratio) return "";
  if (unit == "percent") return readable(*seen.ratio, unit);
  return unit.empty() ? readable(100 * *seen.ratio, "percent") : readable(*seen.ratio, unit) + " each";
}

std::string note_on(const Observation& seen) {
  if (seen.status == HWTAP_STALE) return "the engine or the device is not answering";
  if (seen.status == HWTAP_SATURATED) return "saturated: at least this much";
  return seen.status == HWTAP_OK ? "" : shm::explain(seen.cause);
}

}  // namespace

std::vector<std::string> entries_table(const Entries& entries) {
  Table table({{"METRIC"}, {"KIND"}, {"UNIT"}, {"PERIOD", Align::right}, {"MEANING"}});
  for (const api::Entry* entry : entries) {
    const shm::Metric& metric = entry->metric;
    table.add({entry->full_name, shm::kind_name(metric.kind), metric.unit, seconds(entry->period.count()),
               metric.help});
  }
  return table.lines();
}

std::string entries_json(const Entries& entries) {
  std::vector<std::string> objects;
  for (const api::Entry* entry : entries) {
    const shm::Metric& metric = entry->metric;
    objects.push_back(fmt::format(R"({{{},"unit":{},"kind":"{}","group":{},"period_ns":{},"help":{}}})",
                                  identity_members(metric), json_text(metric.unit),
                                  shm::kind_name(metric.kind), json_text(escaped_name(entry->group)),
                                  entry->period.count(), json_text(metric.help)));
  }
  return json_array(objects);
}

std::vector<std::string> values_table(const Observations& observations) {
  Table table({{"METRIC"},
               {"VALUE", Align::right},
               {"RATE", Align::right},
               {"RATIO", Align::right},
               {"AGE", Align::right},
               {"NOTE"}});
  for (const Observation& seen : observations) {
    table.add({seen.entry->full_name,
               seen.has_value() ? readable(seen.entry->metric, seen.value) : status_name(seen.status),
               rate_of(seen), ratio_of(seen), seen.age_ns ? seconds(*seen.age_ns) : "", note_on(seen)});
  }
  return table.lines();
}

std::string values_json(const Observations& observations) {
  std::vector<std::string> objects;
  for (const Observation& seen : observations) objects.push_back('{' + value_members(seen) + '}');
  return json_array(objects);
}

std::string update_json(const Observations& observations, std::int64_t wall_offset_ns) {
  std::vector<std::string> objects;
  for (const Observation& seen : observations) {
    objects.push_back(fmt::format(R"({{{},"time":{},"rate":{},"ratio":{}}})", value_members(seen),
                                  wall_time(seen, wall_offset_ns), number_or(seen.rate, "null"),
                                  number_or(seen.ratio, "null")));
  }
  return '[' + join(objects, ",") + "]\n";
}

std::string update_csv(const Observations& observations, std::int64_t wall_offset_ns) {
  std::string rows;
  for (const Observation& seen : observations) {
    rows +=
        fmt::format("{},{},{},{},{},{},{}\n", wall_time(seen, wall_offset_ns),
                    csv_text(seen.entry->full_name), value_or(seen, ""), csv_text(seen.entry->metric.unit),
                    number_or(seen.rate, ""), number_or(seen.ratio, ""), status_name(seen.status));
  }
  return rows;
}

}  // namespace hwtap::cli

#include "consumers/stream/account/account_metrics.hpp"

#include <algorithm>

namespace hwtap::stream {
namespace {

struct AccountColumn {
  const char* name;
  shm::Kind kind;
  std::string_view unit;
  const char* help;
  std::int64_t (*value)(const Usage&);
};

constexpr shm::Kind kRises = shm::Kind::counter;
constexpr shm::Kind kLevel = shm::Kind::gauge;

constexpr auto kAccountColumns = std::to_array<AccountColumn>({
    {"cpu_time", kRises, "seconds", "CPU time of the command and its descendants",
     [](const Usage& usage) { return usage.totals.cpu_ns(); }},
    {"wait_time", kRises, "seconds", "Time that their threads waited for a CPU",
     [](const Usage& usage) { return usage.totals.wait_ns; }},
    {"rss", kLevel, "bytes", "Their resident memory",
     [](const Usage& usage) { return usage.resident_bytes; }},
    {"threads", kLevel, "", "Their threads", [](const Usage& usage) { return std::int64_t{usage.threads}; }},
    {"minor_faults", kRises, "", "Their page faults that needed no I/O",
     [](const Usage& usage) { return usage.totals.minor_faults; }},
    {"major_faults", kRises, "", "Their page faults that needed I/O",
     [](const Usage& usage) { return usage.totals.major_faults; }},
    {"read_bytes", kRises, "bytes", "What they read from storage",
     [](const Usage& usage) { return usage.totals.read_bytes; }},
    {"write_bytes", kRises, "bytes", "What they wrote for storage",
     [](const Usage& usage) { return usage.totals.write_bytes; }},
});

shm::Metric metric_of(const AccountColumn& column) {
  return {.name = std::string(kAccountSource) + '.' + column.name,
          .kind = column.kind,
          .unit = std::string(column.unit),
          .scale = column.unit == "seconds" ? 1e-9 : 1,
          .help = column.help,
          .device = {shm::DeviceKind::none},
          .source = kAccountSource};
}

}  // namespace

bool names_account_metric(const Pattern& pattern) {
  return std::ranges::any_of(
      kAccountColumns, [&](const AccountColumn& column) { return matches({pattern}, metric_of(column)); });
}

AccountMetrics::AccountMetrics(const Patterns& patterns, std::uint32_t& group_count, Sink& sink)
    : sink_(sink), group_(group_count) {
  shm::Group group{
      .name = kAccountSource, .period = std::chrono::milliseconds(500), .source = kAccountSource};
  for (std::size_t i = 0; i < kAccountColumns.size(); ++i) {
    if (!chooses(patterns, metric_of(kAccountColumns[i]))) continue;
    chosen_.push_back(i);
    group.metrics.push_back(metric_of(kAccountColumns[i]));
  }
  if (chosen_.empty()) return;
  raw_.resize(chosen_.size());
  ++group_count;
  sink.group(group);
}

void AccountMetrics::sample(const Usage& usage, std::int64_t pause_ns) {
  if (chosen_.empty()) return;
  for (std::size_t i = 0; i < chosen_.size(); ++i) {
    const AccountColumn& column = kAccountColumns.at(chosen_[i]);
    const auto value = static_cast<std::uint64_t>(column.value(usage));
    // A total misses a child for one look, if its parent reaps it during that look.
    if (column.kind == kRises) raw_[i] = std::max(raw_[i], value);
    // Once the command has ended, its memory and its threads are no longer a level of the run.
    if (column.kind == kLevel && usage.threads > 0) raw_[i] = value;
  }
  const std::vector<shm::Cause> causes(raw_.size(), shm::Cause::ok);
  sink_.sample({group_, usage.end_ns, usage.end_ns, 0, raw_, causes, pause_ns});
}

}  // namespace hwtap::stream

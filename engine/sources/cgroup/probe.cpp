#include "engine/sources/cgroup/probe.hpp"

#include <algorithm>
#include <deque>

#include "base/cpu_text.hpp"
#include "engine/probe/cpu_periods.hpp"
#include "engine/probe/sensor_limits.hpp"
#include "engine/sources/cgroup/kills_below.hpp"

namespace hwtap::engine::cgroup {
namespace {

// Version 1 shows no limit as the largest multiple of a page.
constexpr std::uint64_t kNoLimitFrom = std::uint64_t{1} << 62;

// A quota's period is a millisecond or more, and a lack of memory may kill a whole group at once.
constexpr double kMostEventsPerSecond = 1e6;

// Where one version of control groups keeps a number.
struct Location {
  const char* controller;
  const char* file;
  std::string_view key;  // the row's; empty if the file is one number
  double scale;
};

struct Statistic {
  const char* name;
  Kind kind;
  const char* unit;
  std::uint16_t flags;
  const char* help;
  Location version_1;  // tried first, since a controller that is mounted there does nothing in version 2
  Location version_2;
  Role role = Role::none;
};

constexpr auto kStatistics = std::to_array<Statistic>({
    {"cpu_usage",
     Kind::counter,
     "seconds",
     0,
     "CPU time, with that of the groups below",
     {"cpuacct", "cpuacct.usage", "", 1e-9},
     {"", "cpu.stat", "usage_usec", 1e-6},
     Role::group_cpu_time},
    {"cpu_user",
     Kind::counter,
     "seconds",
     0,
     "CPU time in user mode",
     {"cpuacct", "cpuacct.stat", "user", 1e-2},
     {"", "cpu.stat", "user_usec", 1e-6}},
    {"cpu_system",
     Kind::counter,
     "seconds",
     0,
     "CPU time in the kernel",
     {"cpuacct", "cpuacct.stat", "system", 1e-2},
     {"", "cpu.stat", "system_usec", 1e-6}},
    {"nr_periods",
     Kind::counter,
     "",
     0,
     "Periods of its CPU quota in which it ran",
     {"cpu", "cpu.stat", "nr_periods", 1},
     {"", "cpu.stat", "nr_periods", 1}},
    {"nr_throttled",
     Kind::counter,
     "",
     shm::kDisturbance,
     "Periods in which it used up its CPU quota",
     {"cpu", "cpu.stat", "nr_throttled", 1},
     {"", "cpu.stat", "nr_throttled", 1},
     Role::quota_throttles},
    {"throttled_time",
     Kind::counter,
     "seconds",
     shm::kDisturbance,
     "Time stopped by its CPU quota, summed over CPUs",
     {"cpu", "cpu.stat", "throttled_time", 1e-9},
     {"", "cpu.stat", "throttled_usec", 1e-6},
     Role::quota_throttled_time},
    {"memory_current",
     Kind::gauge,
     "bytes",
     0,
     "Memory in use, with the page cache",
     {"memory", "memory.usage_in_bytes", "", 1},
     {"", "memory.current", "", 1},
     Role::memory_used},
    {"memory_max",
     Kind::gauge,
     "bytes",
     0,
     "Its own limit on memory",
     {"memory", "memory.limit_in_bytes", "", 1},
     {"", "memory.max", "", 1}},
    {"oom_kill",
     Kind::counter,
     "",
     shm::kDisturbance,
     "Processes killed for lack of memory, with those of the groups below",
     {"memory", "memory.oom_control", "oom_kill", 1},
     {"", "memory.events", "oom_kill", 1},
     Role::oom_kills},
});

// Reads the number in the row "KEY 5", or for pressure "KEY avg10=0.00 ... total=5". Returns nothing if there
// is no such row.
std::optional<Reading> number_in(std::string_view text, std::string_view key) {
  if (key.empty()) return parse_number(text);
  while (!text.empty()) {
    std::string_view line = take_line(text);
    if (take_word(line) != key) continue;
    const std::size_t total = line.find("total=");
    return parse_number(total == line.npos ? line : line.substr(total + 6));
  }
  return std::nullopt;
}

class GroupProbe : public Probe {
 public:
  GroupProbe(const std::string& name, FileRules rules) : name_(name), rules_(rules) {}

  void add(const Path& file, std::string_view key, Field field) {
    auto kept = std::ranges::find(files_, file.native(), &KeptFile::path);
    items_.push_back(
        {kept != files_.end() ? &*kept : &files_.emplace_back(file, rules_), key, std::move(field)});
  }

  // Makes the item that was added last count the kills in the groups below too.
  void add_kills_below(const Root& root, const Path& directory) {
    items_.back().below = std::make_unique<KillsBelow>(root, directory);
  }

  KeptFile* file(std::size_t index) noexcept override {
    return index < files_.size() ? &files_[index] : nullptr;
  }

  // A row is there only while its controller is on, so each metric is declared when it is first seen.
  void sample(MetricSink& sink) override {
    for (Item& item : items_) {
      std::optional<Reading> reading =
          item.file->cause() == Cause::ok ? number_in(item.file->text(), item.key) : std::nullopt;
      if (reading && item.cell == Cells::kNone) item.cell = cells_.add(item.field);
      if (reading && item.field.metric.kind == Kind::gauge && reading->raw >= kNoLimitFrom)
        reading = {0, Cause::unset};
      if (reading) reading = possible_count(*reading);
      if (reading && reading->ok() && item.below) reading->raw += item.below->count();
      const Cause otherwise = item.file->cause() == Cause::ok ? Cause::gone : item.file->cause();
      if (item.cell != Cells::kNone) cells_.set(item.cell, reading.value_or(Reading{0, otherwise}));
    }
    cells_.declare_added(sink, name_);
  }

 private:
  struct Item {
    const KeptFile* file;
    std::string_view key;
    Field field;
    std::uint32_t cell = Cells::kNone;
    std::unique_ptr<KillsBelow> below;
  };

  std::string name_;
  Cells cells_;
  FileRules rules_;
  std::deque<KeptFile> files_;
  std::vector<Item> items_;
};

// Builds the plan of a probe for some of one control group's files.
class GroupPlan {
 public:
  GroupPlan(DiscoveryContext& context, const Directories& directories, Plan plan)
      : context_(context),
        directories_(directories),
        plan_(std::move(plan)),
        probe_(std::make_unique<GroupProbe>(
            plan_.name,
            FileRules{.limit_bytes = 65536,
                      .follow = FileRules::Follow::descriptor,
                      .world_readable_only = hides_privileged(context.settings, context.section.sampling)})) {
  }

  // False if the group has no such file.
  bool add(const Location& location, Field field) {
    const auto found = directories_.find(location.controller);
    if (found == directories_.end() || !present(found->second / location.file)) return false;
    const Path& directory = found->second;
    field.metric.scale = location.scale;
    field.metric.device = {DeviceKind::cgroup, "path"};
    probe_->add(directory / location.file, location.key, std::move(field));
    plan_.fingerprint += context_.fingerprint(directory / location.file);
    // Only the top of a hierarchy has a release agent. Below the top are all the node's jobs, whose
    // kills are not this group's.
    if (std::string_view(location.file) == "memory.oom_control" && !present(directory / "release_agent"))
      probe_->add_kills_below(context_.root, directory);
    return true;
  }

  void finish() {
    plan_.probe = std::move(probe_);
    if (!plan_.fingerprint.empty()) context_.plans.push_back(std::move(plan_));
  }

 private:
  DiscoveryContext& context_;
  const Directories& directories_;
  Plan plan_;
  std::unique_ptr<GroupProbe> probe_;
};

}  // namespace

void plan_group(DiscoveryContext& context, const std::string& path, const Directories& directories) {
  using namespace std::chrono_literals;
  // The kernel adds up each CPU's part of the figures.
  GroupPlan slow(
      context, directories,
      {.name = "cgroup." + path,
       // A shared engine may have a thousand groups, which together would hold up the pinned thread.
       .blocking = context.settings.is_private ? Blocking::never : Blocking::in_files,
       .minimum_period = period_by_cpus(context, 250us),
       .leisurely = true});
  // A kill often ends the run, and the summary waits only for groups that are read often.
  GroupPlan kills(context, directories,
                  {.name = "cgroup.kills." + path,
                   .blocking = context.root.has_sysfs() ? Blocking::never : Blocking::in_files,
                   .minimum_period = 10ms});
  for (const Statistic& one : kStatistics) {
    const Field field{
        {.name = std::string("cgroup.") + one.name,
         .labels = {{"path", path}},
         .kind = one.kind,
         .unit = one.unit,
         .flags = one.flags,
         .help = one.help,
         .role = one.role},
        Wrap{}.at_most(std::string_view(one.unit) == "seconds" ? kMostCpus : kMostEventsPerSecond)};
    GroupPlan& plan = context.settings.is_private && one.role == Role::oom_kills ? kills : slow;
    if (!plan.add(one.version_1, field)) plan.add(one.version_2, field);
  }
  for (const std::string resource : {"cpu", "memory", "io"}) {
    for (const char* kind : {"some", "full"}) {
      slow.add({"", (resource + ".pressure").c_str(), kind, 1e-6},
               {{.name = "cgroup.pressure",
                 .labels = {{"path", path}, {"resource", resource}, {"kind", kind}},
                 .kind = Kind::counter,
                 .unit = "seconds",
                 .help = "Time that some or all of its busy tasks were stalled"},
                Wrap{}.at_most(1)});
    }
  }
  slow.finish();
  kills.finish();
}

}  // namespace hwtap::engine::cgroup

#include "engine/sources/cgroup/probe.hpp"

#include <algorithm>
#include <deque>

#include "engine/sources/ledger.hpp"

namespace hwtap::engine::cgroup {
namespace {

// Version 1 shows no limit as the largest multiple of a page.
constexpr std::uint64_t kNoLimitFrom = std::uint64_t{1} << 62;

struct Place {
  const char* controller;
  const char* file;
  std::string_view key;  // of a row; empty for a file of one number
  double scale;
};

struct Statistic {
  const char* name;
  Kind kind;
  const char* unit;
  std::uint16_t flags;
  const char* help;
  Place first;  // version 1 wins, since a controller that is mounted there does nothing in version 2
  Place second;
};

constexpr auto kStatistics = std::to_array<Statistic>({
    {"cpu_usage",
     Kind::counter,
     "seconds",
     0,
     "CPU time, with that of the groups below",
     {"cpuacct", "cpuacct.usage", "", 1e-9},
     {"", "cpu.stat", "usage_usec", 1e-6}},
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
     {"", "cpu.stat", "nr_throttled", 1}},
    {"throttled_time",
     Kind::counter,
     "seconds",
     shm::kDisturbance,
     "Time stopped by its CPU quota, summed over CPUs",
     {"cpu", "cpu.stat", "throttled_time", 1e-9},
     {"", "cpu.stat", "throttled_usec", 1e-6}},
    {"memory_current",
     Kind::gauge,
     "bytes",
     0,
     "Memory in use, with the page cache",
     {"memory", "memory.usage_in_bytes", "", 1},
     {"", "memory.current", "", 1}},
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
     "Processes killed for lack of memory",
     {"memory", "memory.oom_control", "oom_kill", 1},
     {"", "memory.events", "oom_kill", 1}},
});

// "KEY 5", or for pressure "KEY avg10=0.00 ... total=5". Nothing if there is no such row.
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

class Group : public Probe {
 public:
  Group(const std::string& name, FileRules rules) : ledger_(name), rules_(rules) {}

  void add(const Path& file, std::string_view key, shm::Metric metric) {
    auto kept = std::ranges::find(files_, file.native(), &KeptFile::path);
    items_.push_back({kept != files_.end() ? &*kept : &files_.emplace_back(file, rules_),
                      key,
                      {std::move(metric), {Wrap::Rule::never}}});
  }

  KeptFile* file(std::size_t index) noexcept override {
    return index < files_.size() ? &files_[index] : nullptr;
  }

  // A row is there only while its controller is on.
  void sample(Sheet& sheet) override {
    for (Item& item : items_) {
      std::optional<Reading> reading =
          item.file->cause() == Cause::ok ? number_in(item.file->text(), item.key) : std::nullopt;
      if (reading && item.entry == Ledger::kNone) item.entry = ledger_.add(item.field);
      if (reading && item.field.metric.kind == Kind::gauge && reading->raw >= kNoLimitFrom)
        reading = {0, Cause::unset};
      const Cause otherwise = item.file->cause() == Cause::ok ? Cause::gone : item.file->cause();
      if (item.entry != Ledger::kNone) ledger_.set(item.entry, reading.value_or(Reading{0, otherwise}));
    }
    ledger_.declare_new(sheet);
  }

 private:
  struct Item {
    const KeptFile* file;
    std::string_view key;
    Field field;
    Ledger::Entry entry = Ledger::kNone;
  };

  Ledger ledger_;
  FileRules rules_;
  std::deque<KeptFile> files_;
  std::vector<Item> items_;
};

}  // namespace

void plan_group(Survey& survey, const std::string& path, const Directories& directories) {
  using namespace std::chrono_literals;
  // The kernel adds up each CPU's part of the figures.
  Plan plan{.name = "cgroup." + path,
            .minimum_period = std::max<Duration>(10ms, 1ms * survey.cpu_count()),
            .leisurely = true};
  auto group = std::make_unique<Group>(plan.name, FileRules{.limit_bytes = 65536,
                                                            .follow = FileRules::Follow::descriptor,
                                                            .world_readable_only = hides_privileged(
                                                                survey.settings, survey.section.sampling)});
  const auto add = [&](const Place& place, shm::Metric metric) {
    const auto directory = directories.find(place.controller);
    if (directory == directories.end() || !present(directory->second / place.file)) return false;
    metric.scale = place.scale;
    group->add(directory->second / place.file, place.key, std::move(metric));
    plan.fingerprint += survey.fingerprint(directory->second / place.file);
    return true;
  };
  for (const Statistic& one : kStatistics) {
    const shm::Metric metric{.name = std::string("cgroup.") + one.name,
                             .labels = {{"path", path}},
                             .kind = one.kind,
                             .unit = one.unit,
                             .flags = one.flags,
                             .help = one.help};
    if (!add(one.first, metric)) add(one.second, metric);
  }
  for (const std::string resource : {"cpu", "memory", "io"}) {
    for (const char* kind : {"some", "full"}) {
      add({"", (resource + ".pressure").c_str(), kind, 1e-6},
          {.name = "cgroup.pressure",
           .labels = {{"path", path}, {"resource", resource}, {"kind", kind}},
           .kind = Kind::counter,
           .unit = "seconds",
           .help = "Time that some or all of its busy tasks were stalled"});
    }
  }
  plan.probe = std::move(group);
  if (!plan.fingerprint.empty()) survey.plans.push_back(std::move(plan));
}

}  // namespace hwtap::engine::cgroup

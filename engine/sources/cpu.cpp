// /proc/stat: where each CPU's time went, and the scheduler's totals. An offline CPU has no row.
#include <unistd.h>

#include <algorithm>

#include "engine/sources/rows.hpp"

namespace hwtap::engine {
namespace {

constexpr std::array kModes{"user", "nice",    "system", "idle", "iowait",
                            "irq",  "softirq", "steal",  "user", "nice"};
constexpr std::size_t kFewestModes = 4;
constexpr std::size_t kFirstGuestMode = 8;

struct Total {
  std::string_view key;
  Kind kind;
  const char* unit;
  std::uint16_t flags;
  const char* help;
};

constexpr std::array<Total, 7> kTotals{{
    {"intr", Kind::counter, "", shm::kHeadline, "Interrupts served"},
    {"ctxt", Kind::counter, "", shm::kHeadline, "Context switches"},
    {"btime", Kind::gauge, "seconds", 0, "When the machine booted, counted from 1970"},
    {"processes", Kind::counter, "", 0, "Processes and threads created"},
    {"procs_running", Kind::gauge, "", shm::kHeadline, "Threads running or ready to run"},
    {"procs_blocked", Kind::gauge, "", 0, "Threads waiting for I/O"},
    {"softirq", Kind::counter, "", 0, "Software interrupts served"},
}};

// The sum has its own name, so that adding up cpu.time counts nothing twice.
Field time_field(const std::string& cpu, std::size_t column) {
  const bool guest = column >= kFirstGuestMode;
  const std::string mode = kModes.at(column);
  shm::Metric metric{
      .name = std::string(cpu.empty() ? "cpu.total_" : "cpu.") + (guest ? "guest_time" : "time"),
      .labels = {{"mode", mode}},
      .kind = Kind::counter,
      .unit = "seconds",
      .scale = 1.0 / static_cast<double>(sysconf(_SC_CLK_TCK)),
      .help = guest ? "Time running guests, which user and nice time include" : "Time in each mode"};
  if (cpu.empty()) {
    metric.help += ", over all CPUs";
    if (!guest && mode != "nice" && !mode.ends_with("irq")) metric.flags = shm::kHeadline;
  } else {
    metric.labels.insert(metric.labels.begin(), {"cpu", cpu});
    if (mode == "steal" || mode == "iowait") metric.flags = shm::kDisturbance;
  }
  // Idle and iowait time step back, most of all when a CPU goes offline and returns.
  return {metric};
}

class CpuTable : public Table {
 public:
  CpuTable(const Path& path, const Survey& survey) : Table(path), filter_(survey.filter()) {}

 private:
  std::optional<RowPlan> plan_row(const std::string& key, std::string_view numbers) override {
    RowPlan plan{.group = "cpu"};
    if (const auto* total = std::ranges::find(kTotals, key, &Total::key); total != kTotals.end()) {
      plan.fields.push_back({{.name = "cpu." + key,
                              .kind = total->kind,
                              .unit = total->unit,
                              .flags = total->flags,
                              .help = total->help}});
    } else if (key.starts_with("cpu") && std::all_of(key.begin() + 3, key.end(), is_digit)) {
      const std::string cpu = key.substr(3);
      if (!cpu.empty() && !filter_.wants({cpu, key})) return plan;
      // Old kernels have fewer columns.
      const std::size_t found = count_words(numbers);
      const std::size_t columns = found < kFewestModes ? kModes.size() : std::min(found, kModes.size());
      for (std::size_t column = 0; column < columns; ++column) plan.fields.push_back(time_field(cpu, column));
    }
    return plan;
  }

  Filter filter_;
};

}  // namespace

void discover_cpu(Survey& survey) { plan_table<CpuTable>(survey, "cpu", "proc/stat"); }

}  // namespace hwtap::engine

// /proc/stat: where each CPU's time went, and the scheduler's totals. An offline CPU has no row.
#include <unistd.h>

#include <algorithm>

#include "engine/decode/cpu_list.hpp"
#include "engine/probe/kernel_limits.hpp"
#include "engine/probe/text_table.hpp"

namespace hwtap::engine {
namespace {

struct Mode {
  const char* name;
  Role role;
  bool is_headline = false;     // in the sum over all CPUs
  bool is_disturbance = false;  // on one CPU
};

// The columns of a CPU's row. The last two are the parts of user and nice time that ran guests.
constexpr std::array<Mode, 10> kModes{{
    {"user", Role::cpu_user, true},
    {"nice", Role::cpu_nice},
    {"system", Role::cpu_system, true},
    {"idle", Role::cpu_idle, true},
    {"iowait", Role::cpu_io_wait, true, true},
    {"irq", Role::cpu_irq},
    {"softirq", Role::cpu_softirq},
    {"steal", Role::cpu_steal, true, true},
    {"user", Role::none},
    {"nice", Role::none},
}};
constexpr std::size_t kFewestModes = 4;
constexpr std::size_t kFirstGuestMode = 8;

// Stolen time is added when the virtual CPU next runs, so several seconds of it can arrive at once.
constexpr double kStealLumps = 4;

// The kernel's PID_MAX_LIMIT. It prints its counts of threads unsigned, and a race can take them below zero.
constexpr ValueRange kThreads{0, 1 << 22};

// A row whose first number is one of the whole machine's.
struct Total {
  std::string_view key;
  Kind kind;
  const char* unit;
  std::uint16_t flags;
  const char* help;
  Role role = Role::none;
  bool sums_cpus = false;  // the kernel adds up a 32-bit count for each CPU
  ValueRange possible = kKernelCounts;
};

constexpr std::array<Total, 7> kTotals{{
    {"intr", Kind::counter, "", shm::kHeadline, "Interrupts served", Role::interrupts_served, true},
    {"ctxt", Kind::counter, "", shm::kHeadline, "Context switches", Role::context_switches},
    {"btime", Kind::gauge, "seconds", 0, "When the machine booted, counted from 1970"},
    {"processes", Kind::counter, "", 0, "Processes and threads created"},
    {"procs_running", Kind::gauge, "", shm::kHeadline, "Threads running or ready to run",
     Role::runnable_threads, false, kThreads},
    {"procs_blocked", Kind::gauge, "", 0, "Threads waiting for I/O", Role::none, false, kThreads},
    {"softirq", Kind::counter, "", 0, "Software interrupts served", Role::none, true},
}};

// An empty `cpu` is the sum over all CPUs. That has its own name, so that adding up cpu.time counts nothing
// twice.
Field time_field(const std::string& cpu, std::size_t column, double cpus) {
  const bool guest = column >= kFirstGuestMode;
  const Mode& mode = kModes.at(column);
  shm::Metric metric{
      .name = std::string(cpu.empty() ? "cpu.total_" : "cpu.") + (guest ? "guest_time" : "time"),
      .labels = {{"mode", mode.name}},
      .kind = Kind::counter,
      .unit = "seconds",
      .scale = 1.0 / static_cast<double>(sysconf(_SC_CLK_TCK)),
      .help = guest ? "Time running guests, which user and nice time include" : "Time in each mode",
      .role = mode.role};
  if (cpu.empty()) {
    metric.help += ", over all CPUs";
    if (mode.is_headline) metric.flags = shm::kHeadline;
  } else {
    metric.labels.insert(metric.labels.begin(), {"cpu", cpu});
    metric.device = {DeviceKind::cpu, "cpu"};
    if (mode.is_disturbance) metric.flags = shm::kDisturbance;
  }
  // The kernel's own sum uses all 64 bits of its nanoseconds.
  const double most_seconds = kKernelSeconds.most * (cpu.empty() ? std::max(cpus, 2.0) : 1);
  return {metric, Wrap{}.at_most(mode.role == Role::cpu_steal ? kStealLumps * cpus : cpus),
          ValueRange{0, most_seconds}};
}

class CpuTable : public TextTable {
 public:
  CpuTable(const Path& path, DiscoveryContext& context)
      : TextTable(path, FileRules::Pieces::record), filter_(context.filter()), cpus_(context.cpu_count()) {}

 private:
  static bool is_one_cpu(std::string_view key) {
    return key.size() > 3 && key.starts_with("cpu") && std::all_of(key.begin() + 3, key.end(), is_digit);
  }

  // The machine's totals can rise faster once a CPU has been added.
  void see_keys(std::span<const std::string_view> keys) override {
    for (const std::string_view key : keys) {
      if (!is_one_cpu(key)) continue;
      cpus_ = std::max<std::uint64_t>(
          cpus_, std::min<std::uint64_t>(parse_number(key.substr(3)).raw, kMostCpus) + 1);
      lists_cpus_ = true;
    }
  }

  // The number of CPUs that bounds the totals. If nothing tells it, this is 0, which sets no bound.
  std::uint64_t known_cpus() const { return lists_cpus_ || cpus_ > 1 ? cpus_ : 0; }

  std::uint64_t revision_of(const std::string& key) override { return is_one_cpu(key) ? 0 : known_cpus(); }

  std::optional<RowPlan> plan_row(const std::string& key, std::string_view numbers) override {
    RowPlan plan{.group = "cpu"};
    const auto cpus = static_cast<double>(is_one_cpu(key) ? 1 : known_cpus());
    if (const auto* total = std::ranges::find(kTotals, key, &Total::key); total != kTotals.end()) {
      plan.fields.push_back({{.name = "cpu." + key,
                              .kind = total->kind,
                              .unit = total->unit,
                              .flags = total->flags,
                              .help = total->help,
                              .role = total->role},
                             total->sums_cpus ? kSumOf32.at_most(kMostInterruptsPerCpu * cpus) : Wrap{},
                             total->possible});
    } else if (key == "cpu" || is_one_cpu(key)) {
      const std::string cpu = key.substr(3);
      if (!cpu.empty() && !filter_.wants({cpu, key})) return plan;
      // Old kernels have fewer columns.
      const std::size_t columns = std::clamp(count_words(numbers), kFewestModes, kModes.size());
      for (std::size_t column = 0; column < columns; ++column)
        plan.fields.push_back(time_field(cpu, column, cpus));
    }
    return plan;
  }

  Filter filter_;
  std::uint64_t cpus_;
  bool lists_cpus_ = false;
};

}  // namespace

void discover_cpu(DiscoveryContext& context) { plan_table<CpuTable>(context, "cpu", "proc/stat"); }

}  // namespace hwtap::engine

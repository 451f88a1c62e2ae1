// /proc/schedstat. A CPU's row ends with three totals. The six numbers before them move only with
// kernel.sched_schedstats on, so they are left out.
#include <map>
#include <utility>

#include "engine/decode/table_text.hpp"
#include "engine/probe/cpu_periods.hpp"
#include "engine/probe/kernel_limits.hpp"

namespace hwtap::engine {
namespace {

constexpr std::uint64_t kOldestVersion = 15;
constexpr std::size_t kNumbers = 9;

// The most seconds that a time can gain at once. A run or a wait is added when it ends, and a task can keep a
// CPU for weeks.
constexpr double kLongestLump = 1e7;

class Schedstat : public FileProbe {
 public:
  Schedstat(const Path& path, const Filter& filter) : FileProbe(path, kLargeTable), filter_(filter) {}

  void sample(MetricSink& sink) override {
    cells_.fail_all(cause_of_absence());
    if (kept_file().cause() == Cause::ok) parse(whole_lines(kept_file().text()));
    cells_.declare_added(sink, "schedstat");
  }

 private:
  struct Row {
    std::uint32_t first = Cells::kNone;  // the index of the first of its three cells
    std::uint64_t sample = 0;            // the number of the last sample that had the row
  };

  std::uint32_t add_cpu(const std::string& cpu) {
    if (!filter_.wants({cpu, "cpu" + cpu})) return Cells::kNone;
    const auto add = [&](const char* name, bool is_time, std::uint16_t flags, const char* help) {
      return cells_.add({{.name = name,
                          .labels = {{"cpu", cpu}},
                          .kind = Kind::counter,
                          .unit = is_time ? "seconds" : "",
                          .scale = is_time ? 1e-9 : 1,
                          .flags = flags,
                          .help = help,
                          .device = {DeviceKind::cpu, "cpu"}},
                         Wrap{}.at_most(is_time ? kLongestLump : 0),
                         is_time ? kKernelSeconds : kKernelCounts});
    };
    const std::uint32_t first =
        add("schedstat.run_time", true, shm::kNoFlags, "Time that tasks ran on a CPU");
    add("schedstat.wait_time", true, shm::kDisturbance,
        "Time that tasks waited in a CPU's run queue, summed");
    add("schedstat.timeslices", false, shm::kNoFlags, "Times that a task was put on a CPU");
    return first;
  }

  void parse(std::string_view text) {
    std::string_view heading = take_line(text);
    if (take_word(heading) != "version" || take_unsigned(heading).raw < kOldestVersion) {
      return cells_.fail_all(Cause::unknown_revision);
    }
    ++sample_;
    while (!text.empty()) {
      std::string_view line = take_line(text);
      const Reading cpu =
          line.starts_with("cpu") ? parse_number(take_word(line).substr(3)) : Reading{0, Cause::empty};
      if (!cpu.ok()) continue;
      const auto [known, added] = rows_.try_emplace(cpu.raw);
      Row& row = known->second;
      if (added) row.first = add_cpu(std::to_string(cpu.raw));
      if (row.first == Cells::kNone) continue;
      const bool whole = count_words(line) == kNumbers;
      const bool is_repeat = std::exchange(row.sample, sample_) == sample_;
      if (is_repeat && !repeat_replaces_earlier(line, !whole)) continue;
      for (std::size_t skipped = 0; skipped < kNumbers - 3; ++skipped) take_word(line);
      for (std::uint32_t i = 0; i < 3; ++i)
        cells_.set(row.first + i, whole ? take_unsigned(line) : Reading{0, Cause::garbled});
    }
  }

  Filter filter_;
  Cells cells_;
  std::map<std::uint64_t, Row> rows_;  // by CPU
  std::uint64_t sample_ = 0;
};

}  // namespace

void discover_schedstat(DiscoveryContext& context) {
  using namespace std::chrono_literals;
  for (const Path& path : context.look_in("proc", "schedstat")) {
    // Each CPU also has a long row for each of its scheduling domains.
    context.plans.push_back({.name = "schedstat",
                             .probe = std::make_unique<Schedstat>(path, context.filter()),
                             .blocking = Blocking::never,
                             .minimum_period = period_by_cpus(context, 250us),
                             .leisurely = true});
  }
}

}  // namespace hwtap::engine

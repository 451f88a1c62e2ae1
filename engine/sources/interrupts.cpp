// /proc/interrupts and /proc/softirqs: a column for each CPU, and 32-bit counts. An offline CPU has no column
// in the first, so the columns are taken from the heading every time.
#include <algorithm>
#include <deque>
#include <unordered_map>

#include "engine/decode/cpu_list.hpp"
#include "engine/decode/sparse_counts.hpp"
#include "engine/decode/table_text.hpp"
#include "engine/probe/cpu_periods.hpp"
#include "engine/probe/kernel_limits.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

// A large machine has a million pairs of a device's interrupt and a CPU, and uses few of them.
constexpr std::size_t kMostMetrics = 32768;
constexpr std::size_t kMostInterrupts = 65536;
constexpr std::size_t kLongestName = 100;

// Declaring a group takes a kilobyte for each metric, for a moment, in the engine and in each reader. So
// devices' interrupts are declared whenever this many are new.
constexpr std::size_t kMostDeclaredAtOnce = 2048;

bool is_count(std::string_view word) { return !word.empty() && std::ranges::all_of(word, is_digit); }

// Whether the row has one number for the whole machine, and none for each CPU.
bool is_machine_wide(std::string_view key) {
  return key == "ERR" || key == "Err" || key == "MIS" || key == "BAD";
}

// Whether the kernel leaves the row out of its own sum. On x86 a shootdown arrives as a function call, and
// s390 lists each class and then its parts.
bool repeats_another_row(std::string_view key, std::string_view name) {
  return key == "TLB" || name.starts_with("[EXT]") || name.starts_with("[I/O]") || name.starts_with("[AIO]");
}

// The handlers' names come last, after the controller and the trigger.
std::string_view handlers_in(std::string_view rest) {
  rest = trim(rest);
  const std::size_t gap = rest.rfind("  ");
  return rest.substr(gap == rest.npos ? 0 : gap + 2, kLongestName);
}

// Whether the text after a row's counts begins with one count too many. A number before the trigger is no
// count: it is the line's own, on a controller that has no name.
bool has_more_counts(std::string_view rest) {
  if (!is_count(take_word(rest))) return false;
  const std::string_view next = take_word(rest);
  return next != "Edge" && next != "Level";
}

class InterruptTable : public FileProbe {
 public:
  InterruptTable(const std::string& source, const Path& path, const Filter& filter, std::set<unsigned> online)
      : FileProbe(path, kLargeTable), source_(source), filter_(filter), online_(std::move(online)) {}

  void sample(MetricSink& sink) override {
    cells_.fail_all(cause_of_absence());
    if (kept_file().cause() == Cause::ok) parse(whole_lines(kept_file().text()), sink);
    declare_added(sink, source_);
  }

 private:
  struct Row;

  // What one of the kernel's counters has added to the totals. A numbered interrupt keeps its tally when a
  // handler joins or leaves, which makes another row.
  struct Tally {
    std::vector<CpuCount> counts;  // of each CPU that has ever had one
    const Row* row = nullptr;      // the last row that added to this tally
    std::uint64_t sample = 0;      // the number of the sample in which it did
  };

  struct CpuCell {
    unsigned cpu;
    std::uint32_t cell;
  };

  struct Row {
    bool wanted = false;
    bool repeats = false;
    Tally* tally = nullptr;
    std::vector<CpuCell> cells;
  };

  struct Cpu {
    // A plain sum of the rows, so that the engine's rule for counters sees each wrap, glitch and reset of its
    // parts.
    std::uint64_t total = 0;
    std::uint32_t total_cell = Cells::kNone;
    bool has_column = false;  // in this sample
    std::uint64_t count = 0;  // in the row being read
    std::uint64_t pass = 0;   // the last pass that found this CPU in a row's list
  };

  bool read_heading(std::string_view line) {
    columns_.clear();
    for (std::string_view word; !(word = take_word(line)).empty();) {
      const Reading cpu = word.starts_with("CPU") ? parse_number(word.substr(3)) : Reading{0, Cause::garbled};
      if (!cpu.ok() || cpu.raw >= kMostCpus || (!columns_.empty() && cpu.raw <= columns_.back()))
        return false;
      columns_.push_back(static_cast<unsigned>(cpu.raw));
    }
    if (columns_.empty()) return false;
    cpus_.resize(std::max<std::size_t>(cpus_.size(), columns_.back() + 1));
    for (Cpu& cpu : cpus_) cpu.has_column = false;
    for (const unsigned cpu : columns_) cpus_[cpu].has_column = true;
    return true;
  }

  void declare_added(MetricSink& sink, const std::string& group) {
    cells_.declare_added(sink, group);
    declared_ = cells_.size();
  }

  Field field(const char* name, Role role, unsigned cpu, const char* help) const {
    return {{.name = source_ + name,
             .labels = {{"cpu", std::to_string(cpu)}},
             .kind = Kind::counter,
             .help = help,
             .role = role,
             .device = {DeviceKind::cpu, "cpu"}},
            kMayWrap32.at_most(kMostInterruptsPerCpu)};
  }

  Field count_field(unsigned cpu, std::string_view key, std::string_view name, bool repeats) const {
    Field made = field(".count", Role::interrupts, cpu, "Interrupts of one kind that a CPU has served");
    made.metric.labels.reserve(3);
    made.metric.labels.push_back({"irq", std::string(key)});
    if (!name.empty()) made.metric.labels.push_back({"name", std::string(name)});
    if (repeats) made.metric.flags = shm::kRepeated;
    return made;
  }

  // Whether the text ends in an unfinished line, which parse() is not given, and that line had counts.
  static bool lost_a_row(std::string_view text) {
    const std::string_view rest = trim(text.substr(text.rfind('\n') + 1));
    return !rest.empty() && !is_machine_wide(rest.substr(0, rest.find(':')));
  }

  // Whether a row that lacks a count is of a kind that never has one for each CPU, and so is not damaged.
  bool has_no_columns(std::string_view key, std::string_view rest) const {
    if (source_ != "interrupts" || tally_by_key_.contains(std::string(key))) return false;
    if (is_count(take_word(rest))) return !is_digit(key.front()) && trim(rest).empty();
    return !is_count(take_word(rest));
  }

  // Finds or makes the state of a row. Null if there are too many rows.
  Row* find_row(std::string_view key, std::string_view name) {
    // An interrupt number that is given to another device makes another row.
    identity_.assign(key).append(1, ' ').append(name);
    auto found = rows_.find(identity_);
    if (found == rows_.end()) {
      if (rows_.size() >= kMostInterrupts) return nullptr;
      Tally*& tally = tally_by_key_[std::string(key)];
      if (tally == nullptr) tally = &tallies_.emplace_back();
      const bool wanted = filter_.wants({std::string(key), std::string(name)});
      found = rows_.emplace(identity_, Row{wanted, repeats_another_row(key, name), tally}).first;
    }
    Row& row = found->second;
    // POWER has two counters that are both called LOC.
    if (!is_digit(key.front()) && row.tally->sample == sample_ && row.tally->row != &row)
      row.tally = &tallies_.emplace_back();
    return &row;
  }

  void add_to_totals(const Row& row, bool is_numbered) {
    Tally& tally = *row.tally;
    named_rows_ += !is_numbered && tally.sample != sample_ ? 1 : 0;
    // A number that was freed and given out again counts from 0.
    const bool may_be_new = is_numbered && (tally.row != &row || tally.sample + 1 < sample_);
    tally.row = &row;
    tally.sample = sample_;
    if (row.repeats) return;
    ++pass_;
    for (auto& [number, before] : tally.counts) {
      Cpu& cpu = cpus_[number];
      if (!cpu.has_column) continue;
      cpu.pass = pass_;
      cpu.total += may_be_new && cpu.count < before ? cpu.count : cpu.count - before;
      before = cpu.count;
    }
    for (const CpuCount& first : counts_) {
      if (cpus_[first.cpu].pass == pass_) continue;
      cpus_[first.cpu].total += first.count;
      tally.counts.push_back(first);
    }
  }

  // A device's interrupt gets a cell for each CPU that it has reached, and the kernel's own for every CPU.
  void write_cells(Row& row, std::string_view key, std::string_view name) {
    ++pass_;
    for (const auto& [number, cell] : row.cells) {
      Cpu& cpu = cpus_[number];
      cpu.pass = pass_;
      if (cpu.has_column) cells_.set(cell, {cpu.count});
    }
    const auto add_if_due = [&](unsigned number) {
      const Cpu& cpu = cpus_[number];
      if (cpu.pass == pass_ || cells_.size() >= kMostMetrics || (cpu.count == 0 && !is_there(number))) return;
      row.cells.push_back({number, cells_.add(count_field(number, key, name, row.repeats))});
      cells_.set(row.cells.back().cell, {cpu.count});
    };
    if (is_digit(key.front())) {
      for (const CpuCount& one : counts_) add_if_due(one.cpu);
    } else {
      for (const unsigned number : columns_) add_if_due(number);
    }
  }

  // False if the row is damaged.
  bool read_row(std::string_view line, MetricSink& sink) {
    const std::size_t colon = line.find(':');
    const std::string_view key = trim(line.substr(0, colon));
    if (colon == line.npos || key.empty() || is_machine_wide(key)) return true;
    std::string_view rest = line.substr(colon + 1);
    // With a column missing or too many, there is no telling which number is which.
    if (!take_sparse_counts(rest, columns_, counts_)) return has_no_columns(key, line.substr(colon + 1));
    if (has_more_counts(rest)) return false;
    const std::string_view name = handlers_in(rest);
    Row* row = find_row(key, name);
    if (row == nullptr) return false;
    const std::string_view counts = line.substr(colon + 1, line.size() - rest.size() - colon - 1);
    if (row->tally->sample == sample_ && !repeat_replaces_earlier(counts)) return true;
    const bool is_numbered = is_digit(key.front());
    for (const CpuCount& one : counts_) cpus_[one.cpu].count = one.count;
    add_to_totals(*row, is_numbered);
    if (row->wanted) write_cells(*row, key, name);
    for (const CpuCount& one : counts_) cpus_[one.cpu].count = 0;
    if (is_numbered && cells_.size() - declared_ >= kMostDeclaredAtOnce)
      declare_added(sink, source_ + ".devices");
    return true;
  }

  // Whether the CPU exists. /proc/softirqs has a column for every CPU that could ever be added.
  bool is_there(unsigned cpu) const {
    return online_.empty() || online_.contains(cpu) || cpus_[cpu].total != 0;
  }

  // Whether the table lacks one of the kernel's own interrupts, which unlike devices' never go away. A named
  // row that stays away for some seconds was never a true row, and is then no longer expected.
  bool misses_a_named_row() {
    constexpr std::int64_t kPatienceNs = 3'000'000'000;
    const std::int64_t now_ns = shm::coarse_ns();
    if (named_rows_ < usual_named_rows_) {
      missing_since_ns_ = missing_since_ns_.value_or(now_ns);
      if (now_ns - *missing_since_ns_ < kPatienceNs) return true;
    }
    usual_named_rows_ = named_rows_;
    missing_since_ns_.reset();
    return false;
  }

  void parse(std::string_view text, MetricSink& sink) {
    if (!read_heading(take_line(text)) || text.empty()) return cells_.fail_all(Cause::garbled);
    ++sample_;
    named_rows_ = 0;
    bool whole = !lost_a_row(kept_file().text());
    while (!text.empty()) whole &= read_row(take_line(text), sink);
    const Cause cause = !misses_a_named_row() && whole ? Cause::ok : Cause::garbled;
    for (const unsigned cpu : columns_) {
      Cpu& state = cpus_[cpu];
      if (state.total_cell == Cells::kNone && is_there(cpu)) {
        Field made =
            field(".total", Role::interrupts_summed, cpu, "Interrupts of all kinds that a CPU has served");
        made.wrap = kSumOf32.at_most(kMostInterruptsPerCpu);
        state.total_cell = cells_.add(std::move(made));
      }
      if (state.total_cell != Cells::kNone) cells_.set(state.total_cell, {state.total, cause});
    }
  }

  std::string source_;
  Filter filter_;
  Cells cells_;
  std::set<unsigned> online_;      // the CPUs that were online at discovery
  std::vector<unsigned> columns_;  // the CPU of each column
  std::vector<CpuCount> counts_;   // those of the row being read that are not 0
  std::string identity_;
  std::unordered_map<std::string, Row> rows_;
  std::deque<Tally> tallies_;
  std::unordered_map<std::string, Tally*> tally_by_key_;
  std::vector<Cpu> cpus_;
  std::size_t declared_ = 0;  // how many of the cells have been declared
  std::uint64_t pass_ = 0;    // counts the passes over a row's CPUs
  std::uint64_t sample_ = 0;
  std::size_t named_rows_ = 0;  // in this sample
  std::size_t usual_named_rows_ = 0;
  std::optional<std::int64_t> missing_since_ns_;
};

void plan(DiscoveryContext& context, const char* source, Duration period_for_each_cpu) {
  for (const Path& path : context.look_in("proc", source)) {
    const std::set<unsigned> online = parse_cpu_list(text_of(context.root / "sys/devices/system/cpu/online"));
    context.plans.push_back(
        {.name = source,
         .probe = std::make_unique<InterruptTable>(source, path, context.filter(), online),
         .blocking = Blocking::never,
         .minimum_period = period_by_cpus(context, period_for_each_cpu),
         .leisurely = true});
  }
}

}  // namespace

// Devices have a queue for each CPU, so the table's size goes by the square of the number of CPUs. Most of
// the cost is the kernel's, which prints each count, even a 0, with a call of its own.
void discover_interrupts(DiscoveryContext& context) {
  plan(context, "interrupts", 1650ns * context.cpu_count());
}

void discover_softirqs(DiscoveryContext& context) { plan(context, "softirqs", 100us); }

}  // namespace hwtap::engine

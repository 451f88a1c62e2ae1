// /proc/interrupts and /proc/softirqs: a column for each CPU, and 32-bit counts. An offline CPU has no column
// in the first, so the columns are taken from the heading every time.
#include <algorithm>
#include <unordered_map>

#include "engine/decode/cpu_list.hpp"
#include "engine/sources/ledger.hpp"
#include "engine/sources/survey.hpp"

namespace hwtap::engine {
namespace {

using namespace std::chrono_literals;

// A large machine has a million pairs of a device's interrupt and a CPU, and uses few of them.
constexpr std::size_t kMostMetrics = 32768;
constexpr std::size_t kMostInterrupts = 65536;
constexpr std::size_t kLongestName = 100;

class CpuColumns : public LedgerFile {
 public:
  CpuColumns(const std::string& source, const Path& path, const Filter& filter, std::set<unsigned> online)
      : LedgerFile(source, path), source_(source), filter_(filter), online_(std::move(online)) {}

 private:
  struct Row {
    bool wanted = false;
    std::vector<std::uint32_t>* last = nullptr;  // by CPU
    std::vector<Ledger::Entry> entries;          // by CPU
  };

  struct Total {
    std::uint64_t count = 0;
    Ledger::Entry entry = Ledger::kNone;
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
    totals_.resize(std::max<std::size_t>(totals_.size(), columns_.back() + 1));
    numbers_.resize(columns_.size());
    return true;
  }

  Field field(const char* name, unsigned cpu, const char* help) const {
    return {{.name = source_ + name,
             .labels = {{"cpu", std::to_string(cpu)}},
             .kind = Kind::counter,
             .help = help},
            kMayWrap32};
  }

  Field count_field(unsigned cpu, std::string_view key, std::string_view name) const {
    Field made = field(".count", cpu, "Interrupts of one kind that a CPU has served");
    made.metric.labels.push_back({"irq", std::string(key)});
    if (!name.empty()) made.metric.labels.push_back({"name", std::string(name)});
    return made;
  }

  // The handlers' names come last, after the controller and the trigger.
  static std::string_view name_in(std::string_view rest) {
    rest = trim(rest);
    const std::size_t gap = rest.rfind("  ");
    return rest.substr(gap == rest.npos ? 0 : gap + 2, kLongestName);
  }

  // False if the row is damaged.
  bool read_row(std::string_view line) {
    const std::size_t colon = line.find(':');
    const std::string_view key = trim(line.substr(0, colon));
    // These have one number for the whole machine.
    if (colon == line.npos || key.empty() || key == "ERR" || key == "Err" || key == "MIS") return true;
    line.remove_prefix(colon + 1);
    bool complete = true;
    for (Reading& number : numbers_) complete &= (number = take_unsigned(line)).ok();
    // With a column missing, there is no telling which number is which.
    if (!complete) return false;
    const std::string_view name = name_in(line);
    // A number that goes to another device is another row.
    identity_.assign(key).append(1, ' ').append(name);
    auto found = rows_.find(identity_);
    if (found == rows_.end()) {
      if (rows_.size() >= kMostInterrupts) return false;
      found = rows_
                  .emplace(identity_, Row{filter_.wants({std::string(key), std::string(name)}),
                                          &last_[std::string(key)]})
                  .first;
    }
    Row& row = found->second;
    row.entries.resize(totals_.size(), Ledger::kNone);
    row.last->resize(totals_.size());
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const unsigned cpu = columns_[i];
      Ledger::Entry& entry = row.entries[cpu];
      const auto step = static_cast<std::uint32_t>(numbers_[i].raw) -
                        std::exchange((*row.last)[cpu], static_cast<std::uint32_t>(numbers_[i].raw));
      // The total begins as the sum. After that, more than half a turn is a reset.
      totals_[cpu].count += totals_[cpu].entry == Ledger::kNone ? numbers_[i].raw
                            : step <= INT32_MAX                 ? step
                                                                : 0;
      const bool is_due = numbers_[i].raw != 0 || (!is_digit(key.front()) && is_there(cpu));
      if (entry == Ledger::kNone && is_due && row.wanted && ledger_.size() < kMostMetrics) {
        entry = ledger_.add(count_field(cpu, key, name));
      }
      if (entry != Ledger::kNone) ledger_.set(entry, numbers_[i]);
    }
    return true;
  }

  // softirqs has a column for every CPU that could ever be added.
  bool is_there(unsigned cpu) const {
    return online_.empty() || online_.contains(cpu) || totals_[cpu].count != 0;
  }

  void parse(std::string_view text) override {
    if (!read_heading(take_line(text)) || text.empty()) return ledger_.fail(Cause::garbled);
    Cause cause = Cause::ok;
    while (!text.empty()) cause = read_row(take_line(text)) ? cause : Cause::garbled;
    for (const unsigned cpu : columns_) {
      Total& total = totals_[cpu];
      if (total.entry == Ledger::kNone && is_there(cpu)) {
        Field made = field(".total", cpu, "Interrupts of all kinds that a CPU has served");
        made.wrap = {};
        total.entry = ledger_.add(std::move(made));
      }
      if (total.entry != Ledger::kNone) ledger_.set(total.entry, {total.count, cause});
    }
  }

  std::string source_;
  Filter filter_;
  std::set<unsigned> online_;      // at the start
  std::vector<unsigned> columns_;  // their CPUs
  std::vector<Reading> numbers_;
  std::string identity_;
  std::unordered_map<std::string, Row> rows_;
  // By number alone: the kernel's count goes on when a handler joins or leaves a shared line.
  std::unordered_map<std::string, std::vector<std::uint32_t>> last_;
  std::vector<Total> totals_;  // by CPU
};

void plan(Survey& survey, const char* source, Duration (*period_for)(std::int64_t cpus)) {
  for (const Path& path : survey.look_in("proc", source)) {
    const std::set<unsigned> online = parse_cpu_list(text_of(survey.root / "sys/devices/system/cpu/online"));
    survey.plans.push_back({.name = source,
                            .probe = std::make_unique<CpuColumns>(source, path, survey.filter(), online),
                            .blocking = Blocking::never,
                            .minimum_period = std::max<Duration>(10ms, period_for(survey.cpu_count())),
                            .leisurely = true});
  }
}

}  // namespace

// Devices have queues for each CPU, so the rows grow with the columns.
void discover_interrupts(Survey& survey) {
  plan(survey, "interrupts", [](std::int64_t cpus) -> Duration { return 1ms * cpus * cpus / 64; });
}

void discover_softirqs(Survey& survey) {
  plan(survey, "softirqs", [](std::int64_t cpus) -> Duration { return 1ms * cpus; });
}

}  // namespace hwtap::engine

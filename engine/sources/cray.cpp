// Cray's pm_counters, which the blade's controller writes about ten times a second. A file reads
// "27725 J 1571230862955436 us".
#include <deque>

#include "engine/decode/names.hpp"
#include "engine/probe/discovery_context.hpp"
#include "engine/probe/sensor_limits.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine {
namespace {

constexpr int kSweepAttempts = 3;
constexpr std::int64_t kFrozenAfterNs = 2'000'000'000;

struct CounterType {
  std::string_view name_end;
  std::string_view symbol;
  const char* unit;
  ValueRange possible;
  const char* help;
};

constexpr auto kCounterTypes = std::to_array<CounterType>({
    {"power", "W", "watts", {0, kMostNodeWatts}, "Power; the node's includes its accelerators'"},
    {"power_cap", "W", "watts", {0, kMostNodeWatts}, "The power limit"},
    {"energy", "J", "joules", {}, "Energy used; the node's includes its accelerators'"},
    {"temp", "C", "celsius", kPossibleCelsius, "Temperature"},
});

class PmCounters : public Probe {
 public:
  PmCounters(const Path& directory, bool live)
      : freshness_(directory / "freshness"), startup_(directory / "startup"), has_moved_(live) {}

  void add(const Path& file, const CounterType& type, bool is_privileged, bool hides) {
    const std::string name = file.filename();
    items_.push_back({KeptFile(file, {.world_readable_only = hides}), &type});
    fields_.push_back({{.name = "cray." + names_.next(sanitized(name)),
                        .kind = type.name_end == "energy" ? Kind::counter : Kind::gauge,
                        .unit = type.unit,
                        .flags = name == "power" ? shm::kHeadline : shm::kNoFlags,
                        .help = type.help,
                        .role = name == "power" ? Role::power : Role::none},
                       Wrap{}.at_most(kMostNodeWatts),
                       type.possible});
    if (is_privileged && !hides) fields_.back().metric.flags |= shm::kPrivileged;
  }

  bool empty() const { return items_.empty(); }

  void sample(MetricSink& sink) override {
    if (cells_.empty()) cells_ = sink.declare("cray", fields_, MetricSink::Scope::device);
    if (const Cause cause = read_one_update(); cause != Cause::ok) return sink.fail(cause);
    for (std::size_t i = 0; i < items_.size(); ++i) cells_.set(i, reading_of(items_[i]));
    // This number changes when the controller restarts, which resets its counters.
    const Reading startup = parse_number(startup_.text());
    if (startup.ok() && std::exchange(last_startup_, startup) != startup) cells_.renew();
  }

 private:
  struct Item {
    KeptFile file;
    const CounterType* type;
  };

  static Reading reading_of(const Item& item) {
    if (item.file.cause() != Cause::ok) return {0, item.file.cause()};
    std::string_view text = item.file.text();
    const Reading reading = possible_count(take_unsigned(text));
    if (const std::string_view symbol = take_word(text); !symbol.empty() && symbol != item.type->symbol)
      return {0, Cause::garbled};
    if (item.type->name_end == "temp" && is_thermometer_code(static_cast<double>(reading.raw)))
      return {0, Cause::impossible};
    return reading == Reading{0} && item.type->name_end == "power_cap" ? Reading{0, Cause::unset} : reading;
  }

  // The files belong together only if the count of updates is the same before and after them.
  Cause read_one_update() {
    const std::int64_t now_ns = monotonic_ns();
    const auto updates = [&] { return freshness_.read(now_ns), parse_number(freshness_.text()); };
    Reading before = updates();
    for (int attempt = 0; attempt < kSweepAttempts; ++attempt) {
      startup_.read(now_ns);
      for (Item& item : items_) item.file.read(now_ns);
      if (const Reading after = updates(); std::exchange(before, after) != after) continue;
      if (before != last_updates_) {
        has_moved_ |= last_updates_.ok();
        last_updates_ = before;
        moved_ns_ = now_ns;
      }
      return before.ok() && has_moved_ && now_ns - moved_ns_ > kFrozenAfterNs ? Cause::frozen : Cause::ok;
    }
    return Cause::failed;
  }

  KeptFile freshness_;
  KeptFile startup_;
  std::deque<Item> items_;
  UniqueNames names_;
  std::vector<Field> fields_;
  Cells cells_;
  Reading last_startup_{0, Cause::empty};
  Reading last_updates_{0, Cause::empty};
  bool has_moved_;  // whether the count of updates is known to advance; in a capture it never does
  std::int64_t moved_ns_ = 0;
};

}  // namespace

void discover_cray(DiscoveryContext& context) {
  const Path directory = "sys/cray/pm_counters";
  auto probe = std::make_unique<PmCounters>(context.root / directory, context.root.has_sysfs());
  const FilePrivilege privilege = context.file_privilege();
  std::string fingerprint;
  for (const Path& file : context.look_in(directory, "*")) {
    for (const CounterType& type : kCounterTypes) {
      if (!file.native().ends_with(type.name_end) || !context.filter().wants({file.filename()})) continue;
      const bool is_privileged = privilege.is_privileged(file);
      // KeptFile can tell only a file's own mode.
      if (is_privileged && privilege.hides && context.exposure.of(file) == Exposure::closed_way) continue;
      probe->add(file, type, is_privileged, privilege.hides);
      fingerprint += file.filename().native() + (is_privileged ? " closed " : "");
    }
  }
  if (probe->empty()) return;
  context.plans.push_back({.name = "cray",
                           .fingerprint = fingerprint,
                           .probe = std::move(probe),
                           .blocking = Blocking::in_sample,
                           .minimum_period = std::chrono::milliseconds(100),
                           .judges_its_files = true});
}

}  // namespace hwtap::engine

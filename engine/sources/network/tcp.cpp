// TCP's totals in /proc/net/snmp: a line of names, then a line of numbers.
#include <algorithm>

#include "engine/probe/discovery_context.hpp"
#include "engine/probe/dynamic_group.hpp"
#include "engine/probe/kernel_limits.hpp"

namespace hwtap::engine {
namespace {

// In a second: several of the fastest links, full of small segments.
constexpr double kMostSegments = 5e8;

struct Statistic {
  std::string_view name;
  const char* help;
  std::uint16_t flags = shm::kNoFlags;
  Kind kind = Kind::counter;
};

constexpr auto kStatistics = std::to_array<Statistic>({
    {"RetransSegs", "Segments sent again", shm::kDisturbance},
    {"OutSegs", "Segments sent, apart from those sent again"},
    {"InSegs", "Segments received"},
    {"InErrs", "Bad segments received", shm::kDisturbance},
    {"OutRsts", "Resets sent"},
    {"ActiveOpens", "Connections begun"},
    {"PassiveOpens", "Connections accepted"},
    {"AttemptFails", "Connections that failed to open"},
    {"EstabResets", "Open connections that were reset"},
    {"CurrEstab", "Open connections", shm::kNoFlags, Kind::gauge},
});

class Tcp : public LedgerFile {
 public:
  Tcp(const Path& path, const Filter& filter) : LedgerFile("tcp", path) {
    for (const Statistic& one : kStatistics) {
      if (filter.wants({std::string(one.name)})) wanted_.push_back({&one});
    }
  }

 private:
  struct Wanted {
    const Statistic* statistic;
    DynamicGroup::Entry entry = DynamicGroup::kNone;
  };

  void parse(std::string_view text) override {
    std::string_view names;
    while (!text.empty() && !names.starts_with("Tcp:")) names = take_line(text);
    std::string_view numbers = take_line(text);
    while (!text.empty() && numbers == names) numbers = take_line(text);
    if (!numbers.starts_with("Tcp:") || count_words(names) != count_words(numbers))
      return ledger_.fail(Cause::garbled);
    for (std::string_view name; !(name = take_word(names)).empty();) {
      const Reading reading = take_unsigned(numbers);
      const auto found =
          std::ranges::find(wanted_, name, [](const Wanted& one) { return one.statistic->name; });
      if (found == wanted_.end()) continue;
      if (const Statistic& one = *found->statistic; found->entry == DynamicGroup::kNone) {
        found->entry = ledger_.add(
            {{.name = "tcp." + std::string(name), .kind = one.kind, .flags = one.flags, .help = one.help},
             kMayWrap32.at_most(kMostSegments),
             one.kind == Kind::gauge ? kNonNegativeInt : kKernelCounts});
      }
      ledger_.set(found->entry, reading);
    }
  }

  std::vector<Wanted> wanted_;
};

}  // namespace

void discover_tcp(DiscoveryContext& context) {
  using namespace std::chrono_literals;
  for (const Path& path : context.look_in("proc/net", "snmp")) {
    // The kernel adds up each CPU's copy of every number in the file.
    context.plans.push_back({.name = "tcp",
                             .probe = std::make_unique<Tcp>(path, context.filter()),
                             .blocking = Blocking::never,
                             .minimum_period = std::max<Duration>(10ms, 1ms * context.cpu_count()),
                             .leisurely = true});
  }
}

}  // namespace hwtap::engine

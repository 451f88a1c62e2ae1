// TCP's totals in /proc/net/snmp: a line of names, then a line of numbers.
#include <algorithm>

#include "engine/decode/table_text.hpp"
#include "engine/probe/cpu_periods.hpp"
#include "engine/probe/kernel_limits.hpp"

namespace hwtap::engine {
namespace {

// The most segments in a second: several of the fastest links, full of small segments.
constexpr double kMostSegments = 5e8;

struct Statistic {
  std::string_view name;
  const char* help;
  Role role = Role::none;
  std::uint16_t flags = shm::kNoFlags;
  Kind kind = Kind::counter;
};

constexpr auto kStatistics = std::to_array<Statistic>({
    {"RetransSegs", "Segments sent again", Role::retransmits, shm::kDisturbance},
    {"OutSegs", "Segments sent, apart from those sent again", Role::packets_sent},
    {"InSegs", "Segments received", Role::packets_received},
    {"InErrs", "Bad segments received", Role::none, shm::kDisturbance},
    {"OutRsts", "Resets sent"},
    {"ActiveOpens", "Connections begun"},
    {"PassiveOpens", "Connections accepted"},
    {"AttemptFails", "Connections that failed to open"},
    {"EstabResets", "Open connections that were reset"},
    {"CurrEstab", "Open connections", Role::none, shm::kNoFlags, Kind::gauge},
});

class Tcp : public FileProbe {
 public:
  Tcp(const Path& path, const Filter& filter) : FileProbe(path, kLargeTable) {
    for (const Statistic& one : kStatistics) {
      if (filter.wants({std::string(one.name)})) wanted_.push_back({&one});
    }
  }

  void sample(MetricSink& sink) override {
    cells_.fail_all(cause_of_absence());
    if (kept_file().cause() == Cause::ok) parse(whole_lines(kept_file().text()));
    cells_.declare_added(sink, "tcp");
  }

 private:
  struct Wanted {
    const Statistic* statistic;
    std::uint32_t cell = Cells::kNone;
  };

  void parse(std::string_view text) {
    std::string_view names;
    while (!text.empty() && !names.starts_with("Tcp:")) names = take_line(text);
    std::string_view numbers = take_line(text);
    while (!text.empty() && numbers == names) numbers = take_line(text);
    if (!numbers.starts_with("Tcp:") || count_words(names) != count_words(numbers))
      return cells_.fail_all(Cause::garbled);
    for (std::string_view name; !(name = take_word(names)).empty();) {
      const Reading reading = take_unsigned(numbers);
      const auto found =
          std::ranges::find(wanted_, name, [](const Wanted& one) { return one.statistic->name; });
      if (found == wanted_.end()) continue;
      if (const Statistic& one = *found->statistic; found->cell == Cells::kNone) {
        found->cell = cells_.add({{.name = "tcp." + std::string(name),
                                   .kind = one.kind,
                                   .flags = one.flags,
                                   .help = one.help,
                                   .role = one.role},
                                  kMayWrap32.at_most(kMostSegments),
                                  one.kind == Kind::gauge ? kNonNegativeInt : kKernelCounts});
      }
      cells_.set(found->cell, reading);
    }
  }

  std::vector<Wanted> wanted_;
  Cells cells_;
};

}  // namespace

void discover_tcp(DiscoveryContext& context) {
  using namespace std::chrono_literals;
  for (const Path& path : context.look_in("proc/net", "snmp")) {
    // The kernel adds up each CPU's copy of every number in the file.
    context.plans.push_back({.name = "tcp",
                             .probe = std::make_unique<Tcp>(path, context.filter()),
                             .blocking = Blocking::never,
                             .minimum_period = period_by_cpus(context, 100us),
                             .leisurely = true});
  }
}

}  // namespace hwtap::engine

// The doctor's table of sources: what each samples, at what cost, and why any value is missing.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"
#include "consumers/render/table.hpp"
#include "consumers/render/units.hpp"
#include "consumers/tools/doctor/doctor.hpp"

namespace hwtap::doctor {
namespace {

using render::readable;
using render::Table;
using stream::Observation;

class TimeRange {
 public:
  void add(double seconds) {
    least_ = std::min(least_, seconds);
    most_ = std::max(most_, seconds);
  }

  std::string text() const {
    if (most_ < least_) return "";
    const std::string least = readable(least_, "seconds");
    return least == readable(most_, "seconds") ? least : least + " to " + readable(most_, "seconds");
  }

 private:
  double least_ = INFINITY;
  double most_ = 0;
};

struct SourceTally {
  std::size_t metrics = 0;
  TimeRange period;
  TimeRange history;
  double read_seconds = 0;  // for one read of each group
  double share = 0;
  std::set<std::string> stale_groups;
  std::map<shm::Cause, std::vector<std::string>> lacking;
};

using Tallies = std::map<std::string, SourceTally>;  // by source

void count(const Observation& seen, SourceTally& tally) {
  // A metric whose device has gone stays in the segment only in case the device returns.
  if (seen.status == HWTAP_UNAVAILABLE && seen.cause == shm::Cause::gone) return;
  ++tally.metrics;
  const double period = std::chrono::duration<double>(seen.entry->period).count();
  tally.period.add(period);
  tally.history.add(period * seen.entry->history);
  if (seen.status == HWTAP_STALE) tally.stale_groups.insert(seen.entry->group);
  const bool is_normal = seen.cause == shm::Cause::unsupported || seen.cause == shm::Cause::unset ||
                         seen.cause == shm::Cause::too_soon || seen.cause == shm::Cause::not_polled;
  if (seen.status == HWTAP_UNAVAILABLE && !is_normal)
    tally.lacking[seen.cause].push_back(seen.entry->full_name);
}

void add_costs(const std::vector<Observation>& all, Tallies& tallies) {
  std::map<std::string, std::map<std::string, const Observation*>> groups;
  std::map<std::string, std::string> sources;  // by group
  for (const Observation& seen : all) {
    sources[seen.entry->group] = seen.entry->metric.source;
    const shm::Metric& metric = seen.entry->metric;
    if (model::is_engines(metric) && metric.labels.size() == 1 && seen.has_value())
      groups[metric.labels[0].value][metric.name] = &seen;
  }
  for (auto& [group, figures] : groups) {
    const Observation* time = figures["engine.read_time"];
    const Observation* reads = figures["engine.reads"];
    const Observation* period = figures["engine.period"];
    if (time == nullptr || reads == nullptr || period == nullptr || reads->value.raw == 0) continue;
    const double each = time->ratio.value_or(time->value.value / reads->value.value);
    // A table's task has no group of its own name, but one for each row, whose name goes on from the task's.
    const auto source = sources.lower_bound(group);
    if (source == sources.end() || !source->first.starts_with(group)) continue;
    tallies[source->second].read_seconds += each;
    tallies[source->second].share += each / period->value.value;
  }
}

std::string remedy_for(shm::Cause cause, const std::string& source) {
  if (cause == shm::Cause::denied) return "; run the engine as root";
  return cause == shm::Cause::hidden ? "; set public = true in [source." + source + ']' : "";
}

void add_notes(const shm::Source& source, const SourceTally& tally, std::vector<std::string>& notes) {
  const auto note = [&](const std::string& text) { notes.push_back(printable(source.name + ": " + text)); };
  if (!source.reason.empty()) note(source.reason);
  if (!tally.stale_groups.empty()) {
    note(join({tally.stale_groups.begin(), tally.stale_groups.end()}, ", ") +
         " is stale, since a read has not returned; look for the device in dmesg");
  }
  for (const auto& [cause, names] : tally.lacking) {
    note(fmt::format("{}{} no value: {}{}", names.front(),
                     names.size() > 1 ? fmt::format(" and {} more have", names.size() - 1) : " has",
                     shm::explain(cause), remedy_for(cause, source.name)));
  }
}

}  // namespace

Diagnosis examine_sources(stream::Attachment& reader) {
  std::vector<shm::Source> sources = reader.sources();
  Tallies tallies;
  const std::vector<Observation> all = stream::Observer(reader).observe(reader.list(model::Pattern("*")));
  for (const Observation& seen : all) count(seen, tallies[seen.entry->metric.source]);
  add_costs(all, tallies);

  constexpr auto kRight = Table::Align::right;
  Table sampled({{"SOURCE"},
                 {"STATE"},
                 {"METRICS", kRight},
                 {"PERIOD", kRight},
                 {"READ", kRight},
                 {"OF TIME", kRight},
                 {"HISTORY", kRight}});
  std::vector<std::string> notes;
  std::string others;
  std::vector<std::string> stale;
  for (const shm::Source& source : sources) {
    const SourceTally& tally = tallies[source.name];
    if (source.state != shm::SourceState::sampled) {
      const char* state = source.state == shm::SourceState::off      ? "off"
                          : source.state == shm::SourceState::absent ? "absent"
                                                                     : "starting";
      others += printable(fmt::format("{:<17} {:<8} {}", source.name, state, source.reason)) + '\n';
      continue;
    }
    if (!tally.stale_groups.empty()) stale.push_back(source.name);
    sampled.add({source.name, tally.stale_groups.empty() ? "sampled" : "stale", std::to_string(tally.metrics),
                 tally.period.text(), tally.share > 0 ? readable(tally.read_seconds, "seconds") : "",
                 tally.share > 0 ? fmt::format("{:.3f} %", 100 * tally.share) : "", tally.history.text()});
    add_notes(source, tally, notes);
  }
  Diagnosis diagnosis{join(sampled.lines(), "\n") + '\n'};
  if (!notes.empty()) diagnosis.text += '\n' + join(notes, "\n") + '\n';
  if (!others.empty()) diagnosis.text += "\nNot sampled\n" + others;
  if (!stale.empty()) diagnosis.fault = "these sources are stale: " + printable(join(stale, ", "));
  return diagnosis;
}

}  // namespace hwtap::doctor

#include "consumers/render/report/chart_reader.hpp"

#include "base/text.hpp"

namespace hwtap::render {
namespace {

// A stretch takes about 14 bytes of a page, so this many fill one.
constexpr std::size_t kMostStretches = 700'000;

}  // namespace

Charts::Reader::Reader(Charts& charts, std::size_t node)
    : charts_(charts), index_(charts.recordings_[node]), series_(index_.series.size()) {
  for (Line& line : charts.lines_) {
    if (line.node == node) series_[line.series].plot = &line.plot;
  }
}

std::int64_t Charts::Reader::time_of(std::int64_t time_ns) const {
  return (std::clamp(time_ns, index_.first_ns, index_.last_ns) +
          (index_.wall_offset_ns - charts_.origin_ns_)) /
         1000;
}

void Charts::Reader::draw(Plot& plot, std::int64_t begin_ns, std::int64_t end_ns, double value) {
  // The samples around the run count only for the time that they share with it.
  if (begin_ns < end_ns ? end_ns <= index_.first_ns || begin_ns >= index_.last_ns
                        : end_ns < index_.first_ns || begin_ns > index_.last_ns)
    return;
  charts_.stretches_ -= plot.size();
  plot.add(time_of(begin_ns), time_of(end_ns), value);
  charts_.stretches_ += plot.size();
  if (charts_.stretches_ > kMostStretches) charts_.thin_to(kMostStretches * 4 / 5);
}

void Charts::Reader::cover(Strip& strip, std::int64_t begin_ns, std::int64_t end_ns, bool is_partial) const {
  if (begin_ns <= end_ns && end_ns >= index_.first_ns && begin_ns <= index_.last_ns)
    strip.add({time_of(begin_ns), time_of(end_ns), is_partial});
}

void Charts::Reader::name(std::uint32_t parent, std::string_view text) {
  std::string path = names_[parent].path + (parent == 0 ? "" : "/") + escaped_name(text);
  const auto region = std::ranges::find(charts_.regions_, path, &std::pair<std::string, Strip>::first);
  names_.push_back({std::move(path), region == charts_.regions_.end() ? nullptr : &region->second});
}

void Charts::Reader::sample(const Sample& sample) {
  const LastSample& last = steps_.last_of(sample.group);
  for (std::size_t i = 0; i < sample.raw.size(); ++i) {
    if (last.series[i] >= series_.size()) continue;
    Series& series = series_[last.series[i]];
    if (series.plot == nullptr || series.group > sample.group) continue;
    series.group = sample.group;
    const shm::Metric& metric = last.group.metrics[i];
    const bool joined = last.leads_to(sample) && last.joins(sample, i);
    if (metric.kind == shm::Kind::counter) {
      // A counter that has stuck at its maximum would look idle.
      if (joined && sample.causes[i] != shm::Cause::saturated)
        draw(*series.plot, last.end_ns.value_or(0), sample.end_ns, last.rate(sample, i));
      continue;
    }
    if (series.level)
      draw(*series.plot, series.read_ns, joined && sample.missed == 0 ? sample.end_ns : series.read_ns,
           *series.level);
    series.read_ns = sample.end_ns;
    series.level =
        has_value(sample.causes[i]) ? std::optional(value_of(metric, sample.raw[i])) : std::nullopt;
  }
  steps_.advance(sample);
}

void Charts::Reader::mark(const Mark& mark) {
  if (mark.kind == MarkKind::slow) return cover(charts_.slow_, mark.begin_ns, mark.time_ns);
  Name& name = names_[mark.name];
  if (name.strip == nullptr) return;
  if (mark.kind == MarkKind::begin) {
    if (name.open++ == 0) name.since_ns = mark.time_ns;
    return;
  }
  if (name.open > 0) --name.open;
  cover(*name.strip, mark.begin_ns, mark.time_ns, mark.kind == MarkKind::cut);
}

void Charts::Reader::finish() {
  for (const Series& series : series_) {
    if (!series.level) continue;
    const bool stood = steps_.last_of(series.group).reaches(index_.last_ns);
    draw(*series.plot, series.read_ns, stood ? std::max(series.read_ns, index_.last_ns) : series.read_ns,
         *series.level);
  }
  for (const Name& name : names_) {
    if (name.open > 0) cover(*name.strip, name.since_ns, index_.last_ns);
  }
}

}  // namespace hwtap::render

#include "consumers/recording/charts.hpp"

#include "consumers/analysis/steps.hpp"
#include "consumers/display/json.hpp"
#include "shm/support/text.hpp"

namespace hwtap::recording {
namespace {

using display::json_list;
using display::JsonObject;

constexpr std::size_t kMostLines = 4000;
constexpr std::size_t kAllBuckets = 150'000;
constexpr std::size_t kMostBuckets = 4000;
constexpr std::size_t kStripSteps = 8000;
constexpr std::size_t kMostRegionStrips = 24;

int rank_of(const shm::Metric& metric) {
  if ((metric.flags & shm::kHeadline) != 0) return 0;
  return (metric.flags & shm::kDisturbance) != 0 ? 1 : analysis::is_engines(metric) ? 3 : 2;
}

// The steps at which it turns on and off.
std::string strip_json(const std::vector<bool>& strip) {
  std::vector<std::size_t> turns;
  for (std::size_t i = 0; i <= strip.size(); ++i) {
    if ((i < strip.size() && strip[i]) != (turns.size() % 2 == 1)) turns.push_back(i);
  }
  return json_list(turns, [](std::size_t step) { return std::to_string(step); });
}

}  // namespace

class Charts::Reader : public analysis::Sink {
 public:
  Reader(Charts& charts, std::size_t node)
      : charts_(charts),
        lines_(charts.by_series_[node]),
        shift_ns_(charts.recordings_[node].wall_offset_ns - charts.origin_ns_) {}

  void group(const shm::Group& group) override { steps_.add(group); }

  void name(std::uint32_t parent, std::string_view text) override {
    names_.push_back({names_[parent].path + (parent == 0 ? "" : "/") + escaped_name(text)});
  }

  void sample(const analysis::Sample& sample) override {
    const analysis::Trail& trail = steps_.trail(sample.group);
    // Those around the run go at its edges.
    const std::int64_t time_us = std::clamp<std::int64_t>(time_of(sample.end_ns), 0, charts_.length_us_);
    for (std::size_t i = 0; i < sample.raw.size(); ++i) {
      Line* line = trail.series[i] < lines_.size() ? lines_[trail.series[i]] : nullptr;
      if (line == nullptr) continue;
      const shm::Metric& metric = trail.group.metrics[i];
      const bool joined = trail.leads_to(sample) && trail.joins(sample, i);
      if (!joined && (analysis::has_value(sample.causes[i]) || analysis::has_value(trail.causes[i])))
        line->plot.interrupt();
      if (metric.kind != shm::Kind::counter) {
        if (analysis::has_value(sample.causes[i]))
          line->plot.add(time_us, analysis::value_of(metric, sample.raw[i]));
      } else if (joined) {
        line->plot.add(time_us, trail.rate(sample, i));
      }
    }
    steps_.advance(sample);
  }

  void mark(const analysis::Mark& mark) override {
    if (mark.kind == analysis::MarkKind::begin) return;
    Strip* strip = &charts_.slow_;
    if (mark.kind != analysis::MarkKind::slow) {
      Name& name = names_[mark.name];
      if (name.strip == nullptr &&
          (charts_.regions_.size() < kMostRegionStrips || charts_.regions_.contains(name.path)))
        name.strip = &charts_.regions_[name.path];
      strip = name.strip;
    }
    if (strip != nullptr) charts_.touch(*strip, time_of(mark.begin_ns), time_of(mark.time_ns));
  }

  void gap(const analysis::Gap& gap) override {
    charts_.touch(charts_.gaps_, time_of(gap.begin_ns), time_of(gap.end_ns));
  }

 private:
  struct Name {
    std::string path;
    Strip* strip = nullptr;
  };

  std::int64_t time_of(std::int64_t time_ns) const { return (time_ns + shift_ns_) / 1000; }

  Charts& charts_;
  const std::vector<Line*>& lines_;
  std::int64_t shift_ns_;
  analysis::Steps steps_;
  std::vector<Name> names_{1};
};

Charts::Charts(const std::vector<Outline>& recordings, const analysis::Patterns& patterns,
               const std::set<std::string>& featured)
    : recordings_(recordings), origin_ns_(origin_of(recordings)) {
  std::vector<std::tuple<int, std::size_t, std::size_t>> chosen;  // rank, series, node
  for (std::size_t node = 0; node < recordings.size(); ++node) {
    const Outline& outline = recordings[node];
    length_us_ = std::max(length_us_, (outline.last_ns + outline.wall_offset_ns - origin_ns_) / 1000);
    by_series_.emplace_back(outline.series.size());
    for (std::size_t i = 0; i < outline.series.size(); ++i) {
      const shm::Metric& metric = outline.series[i].metric;
      if (metric.kind == shm::Kind::info || (!patterns.empty() && !analysis::matches(patterns, metric)))
        continue;
      const bool is_level = metric.kind != shm::Kind::counter && rank_of(metric) == 0;
      if (outline.series[i].moves || is_level || !patterns.empty()) {
        chosen.emplace_back(featured.contains(shm::full_name(metric)) ? -1
                            : outline.series[i].moves                 ? rank_of(metric)
                                                                      : 2,
                            i, node);
      } else {
        ++still_;
      }
    }
  }
  std::ranges::sort(chosen);
  left_out_ = chosen.size() - std::min(chosen.size(), kMostLines);
  chosen.resize(chosen.size() - left_out_);
  const auto buckets = static_cast<std::int64_t>(
      std::min(kMostBuckets, kAllBuckets / std::max<std::size_t>(chosen.size(), 1)));
  lines_.reserve(chosen.size());
  for (const auto& [rank, series, node] : chosen)
    by_series_[node][series] =
        &lines_.emplace_back(Line{node, &recordings[node].series[series].metric,
                                  rank <= 1 || !patterns.empty(), Plot(length_us_ / buckets + 1)});
}

std::unique_ptr<analysis::Sink> Charts::sink_for(std::size_t node) {
  return std::make_unique<Reader>(*this, node);
}

void Charts::touch(Strip& strip, std::int64_t begin_us, std::int64_t end_us) const {
  const auto step = [&](std::int64_t time_us) {
    return static_cast<std::ptrdiff_t>(
        std::clamp(static_cast<double>(time_us) / static_cast<double>(length_us_) * kStripSteps, 0.0,
                   kStripSteps - 1.0));
  };
  strip.resize(kStripSteps);
  if (begin_us <= end_us) std::fill(strip.begin() + step(begin_us), strip.begin() + step(end_us) + 1, true);
}

std::string Charts::line_json(const Line& line) const {
  constexpr std::size_t kLongest = 150;
  const shm::Metric& metric = *line.metric;
  const std::string host =
      recordings_.size() > 1 ? escaped_name(recordings_[line.node].start.host) + ' ' : "";
  return JsonObject()
      .text("name", metric.name.substr(0, kLongest))
      .text("labels", (host + shm::full_name("", metric.labels)).substr(0, kLongest))
      .text("unit", metric.unit.substr(0, kLongest))
      .text("kind", shm::kind_name(metric.kind))
      .flag("main", line.is_main)
      .raw("points", line.plot.json())
      .done();
}

std::string Charts::json(std::size_t most_bytes) {
  JsonObject whole;
  whole.count("length_us", length_us_)
      .count("steps", kStripSteps)
      .raw("slow", strip_json(slow_))
      .raw("gaps", strip_json(gaps_));
  whole.raw("regions", json_list(regions_, [](const auto& region) {
              return JsonObject()
                  .text("path", region.first.substr(0, 300))
                  .raw("turns", strip_json(region.second))
                  .done();
            }));
  for (int halvings = 0;; ++halvings) {
    std::string text = JsonObject(whole)
                           .raw("lines", json_list(lines_, [&](const Line& line) { return line_json(line); }))
                           .done();
    if (text.size() <= most_bytes || lines_.empty()) return text;
    if (halvings < 6) {
      for (Line& line : lines_) line.plot.thin();
    } else {
      // The names alone are too much.
      left_out_ += lines_.size() - lines_.size() / 2;
      lines_.erase(lines_.begin() + std::ssize(lines_) / 2, lines_.end());
    }
  }
}

}  // namespace hwtap::recording

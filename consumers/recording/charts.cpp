#include "consumers/recording/charts.hpp"

#include "base/text.hpp"
#include "consumers/display/json.hpp"
#include "consumers/recording/chart_reader.hpp"
#include "consumers/recording/replay.hpp"

namespace hwtap::recording {
namespace {

using display::json_list;
using display::JsonObject;

constexpr std::size_t kMostLines = 4000;
constexpr std::size_t kMostRegionSpans = 40'000;  // in all of them
constexpr std::size_t kFewestStretches = 32;      // on average, for lines to be worth their names
constexpr std::size_t kLongestText = 150;

int rank_of(const shm::Metric& metric) {
  if ((metric.flags & shm::kHeadline) != 0) return 0;
  return (metric.flags & shm::kDisturbance) != 0 ? 1 : analysis::is_engines(metric) ? 3 : 2;
}

}  // namespace

Charts::Charts(const std::vector<RecordingIndex>& recordings, const analysis::Patterns& patterns,
               const Highlights& highlights, std::size_t most_bytes)
    : recordings_(recordings), origin_ns_(origin_of(recordings)) {
  choose_lines(patterns, highlights.suspects());
  const std::vector<std::string> paths = highlights.charted_regions();
  for (const std::string& path : paths) regions_.emplace_back(path, Strip(kMostRegionSpans / paths.size()));
  for (std::size_t node = 0; node < recordings.size(); ++node) {
    const RecordingIndex& outline = recordings[node];
    length_us_ = std::max(length_us_, (outline.last_ns + (outline.wall_offset_ns - origin_ns_)) / 1000);
    Reader reader(*this, node);
    replay(outline.path, reader, outline.frames);
    reader.finish();
  }
  std::vector<std::string> regions;
  regions.reserve(regions_.size());
  for (auto& [path, strip] : regions_)
    regions.push_back(JsonObject().text("path", path.substr(0, 300)).raw("spans", strip.json()).done());
  opening_json_ = JsonObject()
                      .count("length_us", length_us_)
                      .raw("slow", slow_.json())
                      .raw("gaps", gaps_.json())
                      .raw("regions", json_list(regions, std::identity()))
                      .done();
  opening_json_.back() = ',';
  opening_json_ += "\"lines\":[";
  fit(most_bytes - std::min(most_bytes, opening_json_.size()));
}

void Charts::choose_lines(const analysis::Patterns& patterns, const std::set<std::string>& featured) {
  std::set<std::tuple<int, std::size_t, std::size_t>> chosen;  // rank, series, node
  for (std::size_t node = 0; node < recordings_.size(); ++node) {
    for (std::size_t i = 0; i < recordings_[node].series.size(); ++i) {
      const RecordingIndex::Series& series = recordings_[node].series[i];
      const shm::Metric& metric = *series.metric;
      if (metric.kind == shm::Kind::info || (!patterns.empty() && !analysis::matches(patterns, metric)))
        continue;
      const bool is_level = metric.kind != shm::Kind::counter && rank_of(metric) == 0;
      if (!series.moves && !is_level && patterns.empty()) {
        ++still_;
        continue;
      }
      chosen.emplace(featured.contains(shm::full_name(metric)) ? -1
                     : series.moves                            ? rank_of(metric)
                                                               : 2,
                     i, node);
      if (chosen.size() > kMostLines) {
        chosen.erase(std::prev(chosen.end()));
        ++left_out_;
      }
    }
  }
  for (const auto& [rank, series, node] : chosen)
    lines_.push_back({node, series, rank <= 1 || !patterns.empty()});
}

// Lines that need less than their share stay whole, and the others divide what is left.
void Charts::thin_to(std::size_t stretches) {
  std::vector<Line*> lines;
  std::size_t shares = 0;
  for (Line& line : lines_) shares += lines.emplace_back(&line)->shares();
  std::ranges::stable_sort(lines, {}, [](const Line* line) { return line->plot.size() / line->shares(); });
  stretches_ = 0;
  for (Line* line : lines) {
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): this line's own shares are still in the sum
    line->plot.thin_to((stretches - std::min(stretches, stretches_)) * line->shares() / shares);
    stretches_ += line->plot.size();
    shares -= line->shares();
  }
}

void Charts::fit(std::size_t most_bytes) {
  while (!lines_.empty()) {
    std::size_t bytes = 0;
    for (const Line& line : lines_) bytes += line_json(line).size() + 2;
    if (bytes <= most_bytes) return;
    if (stretches_ > kFewestStretches * lines_.size()) {
      // A band takes more bytes than one value, so aim a little lower.
      thin_to(std::max(stretches_ * most_bytes / bytes * 15 / 16, kFewestStretches * lines_.size()));
      continue;
    }
    // The names alone are too much.
    for (const std::size_t kept = lines_.size() * 3 / 4; lines_.size() > kept; lines_.pop_back()) {
      stretches_ -= lines_.back().plot.size();
      ++left_out_;
    }
  }
}

std::string Charts::line_json(const Line& line) const {
  const RecordingIndex& outline = recordings_[line.node];
  const shm::Metric& metric = *outline.series[line.series].metric;
  const std::string host = recordings_.size() > 1 ? escaped_name(outline.start.host) + ' ' : "";
  JsonObject object;
  object.text("name", metric.name.substr(0, kLongestText))
      .text("labels", (host + shm::full_name("", metric.labels)).substr(0, kLongestText))
      .text("unit", metric.unit.substr(0, kLongestText))
      .text("kind", shm::kind_name(metric.kind))
      .flag("main", line.is_main);
  if (metric.kind == shm::Kind::bits) {
    object.raw(
        "bits",
        json_list(std::span(metric.bit_names).first(std::min<std::size_t>(metric.bit_names.size(), 64)),
                  [](const std::string& name) { return display::json_text(name.substr(0, kLongestText)); }));
  }
  // The page shows four digits, and the chart of a gauge may be all within the last of them.
  return object.raw("stretches", line.plot.json(metric.kind == shm::Kind::counter ? 4 : 7)).done();
}

void Charts::write_json(OutputFile& out) const {
  out.add(opening_json_);
  for (const Line& line : lines_) {
    out.add(&line == &lines_.front() ? "\n" : ",\n");
    out.add(line_json(line));
  }
  out.add("]}");
}

}  // namespace hwtap::recording

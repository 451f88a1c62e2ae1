#include "consumers/render/report/charts.hpp"

#include "base/text.hpp"
#include "consumers/render/json.hpp"

namespace hwtap::render {
namespace {

constexpr std::size_t kMostLines = 4000;
constexpr std::size_t kMostRegionSpans = 40'000;  // over all the charted regions
constexpr std::size_t kFewestStretches = 32;      // on average, for lines to be worth their names
constexpr std::size_t kLongestText = 300;

// Nodes get their lines so many at a time, so that a large job's first metric does not take all the room.
constexpr std::size_t kNodesAtATime = 32;

int rank_of(const shm::Metric& metric) {
  if ((metric.flags & shm::kHeadline) != 0 || is_accounts(metric)) return 0;
  return (metric.flags & shm::kDisturbance) != 0 ? 1 : is_engines(metric) ? 3 : 2;
}

}  // namespace

Charts::Charts(const std::vector<RecordingIndex>& recordings, const Patterns& patterns,
               const Highlights& highlights, std::size_t most_bytes)
    : recordings_(recordings), origin_ns_(origin_of(recordings)) {
  choose_lines(patterns, highlights.suspects());
  const std::vector<std::string> paths = highlights.charted_regions();
  for (const std::string& path : paths)
    regions_.emplace_back(path, ThinnedStrip(kMostRegionSpans / paths.size()));
  for (std::size_t node = 0; node < recordings.size(); ++node) read_recording(node);
  for (auto& [path, strip] : regions_) strip.thin();
  slow_.thin();
  gaps_.thin();
  fit(most_bytes);
}

std::size_t Charts::bytes_with_lines(std::size_t lines) const {
  std::size_t bytes = 0;
  write_json([&](std::string_view piece) { bytes += piece.size(); }, lines);
  return bytes;
}

void Charts::choose_lines(const Patterns& patterns, const std::set<std::string>& featured) {
  std::set<std::tuple<int, std::size_t, std::size_t, std::size_t>> chosen;  // rank, batch, series, node
  for (std::size_t node = 0; node < recordings_.size(); ++node) {
    for (std::size_t i = 0; i < recordings_[node].series.size(); ++i) {
      const RecordingIndex::Series& series = recordings_[node].series[i];
      const shm::Metric& metric = *series.metric;
      if (metric.kind == shm::Kind::info || !chooses(patterns, metric)) continue;
      const bool is_level = metric.kind != shm::Kind::counter && rank_of(metric) == 0;
      if (!series.moves && !is_level && patterns.empty()) {
        ++still_;
        continue;
      }
      chosen.emplace(featured.contains(shm::full_name(metric)) ? -1
                     : series.moves                            ? rank_of(metric)
                                                               : 2,
                     node / kNodesAtATime, i, node);
      if (chosen.size() > kMostLines) {
        chosen.erase(std::prev(chosen.end()));
        ++left_out_;
      }
    }
  }
  for (const auto& [rank, batch, series, node] : chosen)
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
  const std::size_t without_lines = bytes_with_lines(0);
  most_bytes -= std::min(most_bytes, without_lines);
  while (!lines_.empty()) {
    const std::size_t bytes = bytes_with_lines(lines_.size()) - without_lines;
    if (bytes <= most_bytes) return;
    if (stretches_ > kFewestStretches * lines_.size()) {
      // A band takes more bytes than one value, so aim a little lower.
      thin_to(std::max(stretches_ * most_bytes / bytes * 15 / 16, kFewestStretches * lines_.size()));
      continue;
    }
    // The lines cannot be thinned further, so the last quarter of them goes.
    for (const std::size_t kept = lines_.size() * 3 / 4; lines_.size() > kept; lines_.pop_back()) {
      stretches_ -= lines_.back().plot.size();
      ++left_out_;
    }
  }
}

void Charts::write_line(JsonWriter& json, const Line& line) const {
  const RecordingIndex& index = recordings_[line.node];
  const shm::Metric& metric = *index.series[line.series].metric;
  const std::string host = recordings_.size() > 1 ? escaped_name(index.start.host) + ' ' : "";
  json.begin_object().add("name", metric.name.substr(0, kLongestText));
  json.add("labels", (host + shm::full_name("", metric.labels)).substr(0, kLongestText));
  json.add("unit", metric.unit.substr(0, kLongestText)).add("kind", shm::kind_name(metric.kind));
  json.add("main", line.is_main);
  if (recordings_.size() > 1) json.add("node", line.node);
  if (metric.kind == shm::Kind::bits) {
    json.add_list("bits",
                  std::span(metric.bit_names).first(std::min<std::size_t>(metric.bit_names.size(), 64)),
                  [&](const std::string& name) { json.value(name.substr(0, kLongestText)); });
  }
  // The page shows four digits, and the chart of a gauge may be all within the last of them.
  line.plot.write(json.key("stretches"), metric.kind == shm::Kind::counter ? 4 : 7);
  json.end();
}

void Charts::write_json(const Write& write, std::size_t most_lines) const {
  JsonWriter json(write);
  slow_.write(json.begin_object().add("length_us", length_us_).key("slow"));
  gaps_.write(json.key("gaps"));
  json.add_list("regions", regions_, [&](const auto& region) {
    region.second.write(json.begin_object().add("path", region.first.substr(0, 1000)).key("spans"));
    json.end();
  });
  json.key("lines").begin_list();
  for (std::size_t i = 0; i < std::min(most_lines, lines_.size()); ++i) write_line(json, lines_[i]);
  json.end().end().flush();
}

}  // namespace hwtap::render

#include "consumers/recording/recording_index.hpp"

#include <cstring>
#include <filesystem>

#include "base/text.hpp"
#include "consumers/analysis/steps.hpp"
#include "consumers/recording/format.hpp"
#include "consumers/recording/replay.hpp"

namespace hwtap::recording {
namespace {

// Metrics by their bytes in a recording. A thousand nodes have much the same ones.
using MetricPool = std::unordered_map<std::string, std::shared_ptr<const shm::Metric>>;

std::shared_ptr<const shm::Metric> pooled(const shm::Metric& metric, MetricPool& pool) {
  std::string bytes;
  Encoder out(bytes);
  fields(out, metric);
  std::shared_ptr<const shm::Metric>& kept = pool[bytes];
  if (!kept) kept = std::make_shared<shm::Metric>(metric);
  return kept;
}

class Indexer : public analysis::Sink {
 public:
  explicit Indexer(RecordingIndex& outline) : outline_(outline) {}

  void clock(std::int64_t monotonic_ns, std::int64_t wall_ns) override {
    if (!std::exchange(has_clock_, true)) outline_.wall_offset_ns = wall_ns - monotonic_ns;
  }

  void group(const shm::Group& group) override {
    const analysis::LastSample& trail = steps_.add(group);
    outline_.series.resize(steps_.series().size());
    latest_raws_.resize(steps_.series().size());
    // A counter that is declared again starts from another total.
    for (std::size_t i = 0; i < group.metrics.size(); ++i) {
      if (group.metrics[i].kind == shm::Kind::counter) latest_raws_[trail.series[i]].reset();
    }
    ++outline_.groups;
    outline_.privileged.group(group);
  }

  void name(std::uint32_t, std::string_view) override { ++outline_.regions; }

  void start(const analysis::Start& start) override {
    outline_.start = start;
    outline_.first_ns = start.time_ns;
    outline_.last_ns = std::max(outline_.last_ns, start.time_ns);
  }

  void sample(const analysis::Sample& sample) override {
    const analysis::LastSample& trail = steps_.trail(sample.group);
    for (std::size_t i = 0; i < sample.raw.size(); ++i) {
      if (!analysis::has_value(sample.causes[i])) continue;
      const std::optional<std::uint64_t> before = std::exchange(latest_raws_[trail.series[i]], sample.raw[i]);
      if (before && *before != sample.raw[i]) outline_.series[trail.series[i]].moves = true;
    }
    outline_.privileged.sample(sample);
    reach(sample.end_ns);
  }

  void mark(const analysis::Mark& mark) override {
    outline_.has_slow_marks |= mark.kind == analysis::MarkKind::slow;
    reach(mark.time_ns);
  }

  void end(const analysis::End& end) override {
    outline_.last_ns = std::max(outline_.first_ns, end.time_ns);
    ended_ = true;
  }

  void share_metrics(MetricPool& pool) {
    for (std::size_t i = 0; i < outline_.series.size(); ++i)
      outline_.series[i].metric = pooled(steps_.series()[i].metric, pool);
  }

 private:
  void reach(std::int64_t time_ns) {
    if (!ended_) outline_.last_ns = std::max(outline_.last_ns, time_ns);
  }

  RecordingIndex& outline_;
  analysis::Steps steps_;
  std::vector<std::optional<std::uint64_t>> latest_raws_;  // by series
  bool has_clock_ = false;
  bool ended_ = false;
};

std::vector<std::string> files_at(const std::string& path) {
  if (std::error_code ignored; std::filesystem::is_fifo(path, ignored))
    throw std::runtime_error(quote(path) +
                             " is a pipe, and a recording is read twice; save it to a file first");
  if (!std::filesystem::is_directory(path)) return {path};
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    if (is_recording(entry.path()) || (entry.path().extension() == ".hwtap" && entry.is_regular_file()))
      files.push_back(entry.path());
  }
  if (files.empty())
    throw std::runtime_error("the directory " + quote(path) +
                             " has no recordings; make some with hwtap record -o DIR/");
  std::ranges::sort(
      files, [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

RecordingIndex index_recording(const std::string& file, MetricPool& pool) {
  RecordingIndex outline{file};
  Indexer outliner(outline);
  const Replayed replayed = replay(file, outliner);
  outliner.share_metrics(pool);
  outline.frames = replayed.frames;
  outline.warning = replayed.warning;
  return outline;
}

// Those that do not overlap the one whose start is the median.
void mark_those_apart(std::vector<RecordingIndex>& outlines) {
  const auto span_of = [](const RecordingIndex& one) {
    return std::pair(one.first_ns + one.wall_offset_ns, one.last_ns + one.wall_offset_ns);
  };
  std::vector<std::pair<std::int64_t, std::int64_t>> spans(outlines.size());
  std::ranges::transform(outlines, spans.begin(), span_of);
  std::ranges::sort(spans);
  const auto [first_ns, last_ns] = spans[spans.size() / 2];
  for (RecordingIndex& one : outlines)
    one.is_apart = span_of(one).first > last_ns || span_of(one).second < first_ns;
}

void require_match(const std::vector<RecordingIndex>& outlines, const api::Pattern& pattern) {
  std::set<std::string> names;
  for (const RecordingIndex& outline : outlines) {
    for (const RecordingIndex::Series& series : outline.series) {
      if (analysis::matches(pattern, *series.metric)) return;
      names.insert(series.metric->name);
    }
  }
  const std::vector<std::string> near = nearest(pattern.name(), {names.begin(), names.end()});
  throw std::runtime_error("no recorded metric matches " + quote(pattern.text()) +
                           (near.empty() ? "" : "; the nearest name is " + printable(near[0])));
}

}  // namespace

std::vector<RecordingIndex> index_recordings(const std::string& path, std::vector<Unreadable>* unreadable) {
  std::vector<RecordingIndex> outlines;
  MetricPool pool;
  for (const std::string& file : files_at(path)) {
    try {
      outlines.push_back(index_recording(file, pool));
    } catch (const std::runtime_error& error) {
      if (unreadable == nullptr) throw;
      unreadable->push_back({std::filesystem::path(file).stem(), error.what()});
    }
  }
  if (outlines.empty() && unreadable != nullptr) throw std::runtime_error(unreadable->front().why);
  mark_those_apart(outlines);
  return outlines;
}

void require_matches(const std::vector<RecordingIndex>& outlines, const analysis::Patterns& patterns) {
  for (const api::Pattern& pattern : patterns) require_match(outlines, pattern);
}

std::int64_t origin_of(const std::vector<RecordingIndex>& recordings) {
  std::int64_t origin_ns = INT64_MAX;
  for (const RecordingIndex& one : recordings)
    origin_ns = std::min(origin_ns, one.first_ns + one.wall_offset_ns);
  return origin_ns;
}

}  // namespace hwtap::recording

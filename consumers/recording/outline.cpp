#include "consumers/recording/outline.hpp"

#include <cstring>
#include <filesystem>

#include "consumers/analysis/steps.hpp"
#include "consumers/recording/replay.hpp"
#include "shm/support/text.hpp"

namespace hwtap::recording {
namespace {

class Outliner : public analysis::Sink {
 public:
  explicit Outliner(Outline& outline) : outline_(outline) {}

  void clock(std::int64_t monotonic_ns, std::int64_t wall_ns) override {
    if (!std::exchange(has_clock_, true)) outline_.wall_offset_ns = wall_ns - monotonic_ns;
  }

  void group(const shm::Group& group) override {
    steps_.add(group);
    while (outline_.series.size() < steps_.series().size())
      outline_.series.push_back({steps_.series()[outline_.series.size()].metric});
  }

  void start(const analysis::Start& start) override {
    outline_.start = start;
    outline_.first_ns = start.time_ns;
    outline_.last_ns = std::max(outline_.last_ns, start.time_ns);
  }

  void sample(const analysis::Sample& sample) override {
    const analysis::Trail& trail = steps_.trail(sample.group);
    for (std::size_t i = 0; i < sample.raw.size(); ++i) {
      if (sample.raw[i] != trail.raw[i] && analysis::has_value(sample.causes[i]) &&
          analysis::has_value(trail.causes[i]))
        outline_.series[trail.series[i]].moves = true;
    }
    steps_.advance(sample);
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

 private:
  void reach(std::int64_t time_ns) {
    if (!ended_) outline_.last_ns = std::max(outline_.last_ns, time_ns);
  }

  Outline& outline_;
  analysis::Steps steps_;
  bool has_clock_ = false;
  bool ended_ = false;
};

std::vector<std::string> files_at(const std::string& path) {
  if (!std::filesystem::is_directory(path)) return {path};
  std::vector<std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(path)) {
    if (is_recording(entry.path())) files.push_back(entry.path());
  }
  if (files.empty())
    throw std::runtime_error("the directory " + quote(path) +
                             " has no recordings; make some with hwtap record -o DIR/");
  std::ranges::sort(
      files, [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return files;
}

void require_match(const std::vector<Outline>& outlines, const api::Pattern& pattern) {
  std::set<std::string> names;
  for (const Outline& outline : outlines) {
    for (const Outline::Series& series : outline.series) {
      if (analysis::matches(pattern, series.metric)) return;
      names.insert(series.metric.name);
    }
  }
  const std::vector<std::string> near = nearest(pattern.name(), {names.begin(), names.end()});
  throw std::runtime_error("no recorded metric matches " + quote(pattern.text()) +
                           (near.empty() ? "" : "; the nearest name is " + printable(near[0])));
}

}  // namespace

std::vector<Outline> outlines_of(const std::string& path) {
  std::vector<Outline> outlines;
  for (const std::string& file : files_at(path)) {
    Outline& outline = outlines.emplace_back(Outline{file});
    Outliner outliner(outline);
    const Replayed replayed = replay(file, outliner);
    outline.frames = replayed.frames;
    outline.warning = replayed.warning;
  }
  return outlines;
}

void require_matches(const std::vector<Outline>& outlines, const analysis::Patterns& patterns) {
  for (const api::Pattern& pattern : patterns) require_match(outlines, pattern);
}

std::int64_t origin_of(const std::vector<Outline>& recordings) {
  std::int64_t origin_ns = INT64_MAX;
  for (const Outline& one : recordings) origin_ns = std::min(origin_ns, one.first_ns + one.wall_offset_ns);
  return origin_ns;
}

}  // namespace hwtap::recording

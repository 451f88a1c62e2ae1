// Chrome's trace event format, which Perfetto opens as it is.
#include <fmt/format.h>

#include "base/text.hpp"
#include "consumers/analysis/steps.hpp"
#include "consumers/display/quoting.hpp"
#include "consumers/recording/exports.hpp"
#include "consumers/recording/replay.hpp"

namespace hwtap::recording {
namespace {

using analysis::MarkKind;
using display::json_text;

// Above any pid of Linux's. Each node has that many, and its counters take the last.
constexpr std::uint64_t kPidsOfANode = 1 << 23;

class TraceEvents : public analysis::Sink {
 public:
  TraceEvents(const RecordingIndex& outline, std::uint64_t node, std::int64_t origin_ns,
              const analysis::Patterns& patterns, OutputFile& out)
      : base_(node * kPidsOfANode),
        shift_ns_(outline.wall_offset_ns - origin_ns),
        host_(escaped_name(outline.start.host)),
        patterns_(patterns),
        out_(out) {
    out_.add(fmt::format(R"({}{{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})",
                         node == 0 ? "\n" : ",\n", node_pid(), json_text(host_ + " counters")));
  }

  void group(const shm::Group& group) override {
    steps_.add(group);
    while (tracks_.size() < steps_.series().size()) {
      const shm::Metric& metric = steps_.series()[tracks_.size()].metric;
      const bool wanted =
          metric.kind != shm::Kind::info && (patterns_.empty() || analysis::matches(patterns_, metric));
      const std::string unit = metric.unit + (metric.kind == shm::Kind::counter ? "/s" : "");
      tracks_.push_back(
          {wanted ? json_text(shm::full_name(metric)) : "", json_text(unit.empty() ? "value" : unit)});
    }
  }

  void name(std::uint32_t, std::string_view text) override {
    names_.push_back(json_text(escaped_name(text)));
  }
  void thread(std::uint32_t track, std::uint32_t pid, std::uint32_t tid) override {
    threads_[track] = {base_ + pid, tid};
  }

  // A track holds its value until the next, so a rate goes at the start of its interval, and repeats are left
  // out.
  void sample(const analysis::Sample& sample) override {
    const analysis::LastSample& trail = steps_.trail(sample.group);
    for (std::size_t i = 0; i < sample.raw.size(); ++i) {
      Track& track = tracks_[trail.series[i]];
      const shm::Metric& metric = trail.group.metrics[i];
      if (track.name.empty()) continue;
      if (!analysis::has_value(sample.causes[i])) {
        if (analysis::has_value(trail.causes[i]))
          instant(sample.end_ns, shm::full_name(metric) + " has no value");
      } else if (metric.kind != shm::Kind::counter) {
        set(track, sample.end_ns, analysis::value_of(metric, sample.raw[i]));
      } else if (trail.leads_to(sample) && trail.joins(sample, i)) {
        set(track, trail.end_ns.value_or(0), trail.rate(sample, i));
      }
    }
    if (sample.missed > 0)
      instant(sample.end_ns, fmt::format("{} samples of {} missed", sample.missed, trail.group.name));
    steps_.advance(sample);
  }

  void mark(const analysis::Mark& mark) override {
    const auto [pid, tid] = threads_[mark.track];
    if (mark.kind == MarkKind::slow) {
      // These may overlap regions and each other, which only asynchronous slices may.
      ++slow_marks_;
      for (const auto& [phase, time_ns] : {std::pair('b', mark.begin_ns), {'e', mark.time_ns}}) {
        out_.add(
            fmt::format(",\n"
                        R"({{"ph":"{}","cat":"slow","id":{},"name":{},"pid":{},"tid":{},"ts":{}}})",
                        phase, base_ << 17 | slow_marks_, names_[mark.name], pid, tid, time_of(time_ns)));
      }
    } else if (mark.kind != MarkKind::begin) {
      slice(names_[mark.name], pid, tid, mark.begin_ns, mark.time_ns);
    }
  }

  void gap(const analysis::Gap& gap) override {
    slice(gap.restarted ? R"("gap: the engine restarted")" : R"("gap: no engine")", node_pid(), node_pid(),
          gap.begin_ns, gap.end_ns);
  }

 private:
  struct Track {
    std::string name;
    std::string unit;
    std::optional<double> last;
  };

  std::uint64_t node_pid() const { return base_ + kPidsOfANode - 1; }

  // The samples before the start would have times below 0, which Perfetto drops.
  std::string time_of(std::int64_t time_ns) const {
    const std::int64_t since_ns = std::max<std::int64_t>(time_ns + shift_ns_, 0);
    return fmt::format("{}.{:03}", since_ns / 1000, since_ns % 1000);
  }

  void set(Track& track, std::int64_t time_ns, double value) {
    if (std::exchange(track.last, value) == value) return;
    out_.add(
        fmt::format(",\n"
                    R"({{"ph":"C","name":{},"pid":{},"ts":{},"args":{{{}:{}}}}})",
                    track.name, node_pid(), time_of(time_ns), track.unit, display::json_number(value)));
  }

  void slice(std::string_view name, std::uint64_t pid, std::uint64_t tid, std::int64_t begin_ns,
             std::int64_t end_ns) {
    out_.add(
        fmt::format(",\n"
                    R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{},"dur":{:.3f}}})",
                    name, pid, tid, time_of(begin_ns), static_cast<double>(end_ns - begin_ns) / 1000));
  }

  void instant(std::int64_t time_ns, const std::string& text) {
    out_.add(
        fmt::format(",\n"
                    R"({{"ph":"i","s":"p","name":{},"pid":{},"ts":{}}})",
                    json_text(text), node_pid(), time_of(time_ns)));
  }

  std::uint64_t base_;
  std::int64_t shift_ns_;
  std::string host_;
  const analysis::Patterns& patterns_;
  OutputFile& out_;
  analysis::Steps steps_;
  std::vector<Track> tracks_;
  std::vector<std::string> names_{1};
  std::map<std::uint32_t, std::pair<std::uint64_t, std::uint32_t>> threads_;
  std::uint64_t slow_marks_ = 0;
};

}  // namespace

void export_perfetto(const std::vector<RecordingIndex>& recordings, const analysis::Patterns& patterns,
                     OutputFile& out) {
  if (has_privileged_values(recordings)) out.keep_private();
  out.add(R"({"displayTimeUnit":"ms","traceEvents":[)");
  for (std::size_t node = 0; node < recordings.size(); ++node) {
    TraceEvents events(recordings[node], node, origin_of(recordings), patterns, out);
    replay(recordings[node].path, events, recordings[node].frames);
  }
  out.add("\n]}\n");
  out.flush();
}

}  // namespace hwtap::recording

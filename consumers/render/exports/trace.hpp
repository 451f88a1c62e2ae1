// What Perfetto's two formats share: a recording's samples as changes to counter tracks, on one time axis.
#pragma once

#include "base/text.hpp"
#include "consumers/render/exports/exports.hpp"
#include "consumers/stream/series_table.hpp"

namespace hwtap::render {

// One node's part of a trace. Each format writes the marks itself, since the two differ there.
class TraceSink : public stream::Sink {
 public:
  struct Counter {
    std::string name;  // empty if it was not chosen
    std::string unit;
    std::optional<double> last;
    std::uint64_t track = 0;  // for a format that numbers them
  };

  TraceSink(const stream::RecordingIndex& recording, std::int64_t origin_ns, const Patterns& patterns)
      : shift_ns_(recording.wall_offset_ns - origin_ns), patterns_(patterns) {}

  void group(const shm::Group& group) override;
  void name(std::uint32_t, std::string_view text) override { names_.push_back(escaped_name(text)); }
  void sample(const Sample& sample) override;

 protected:
  virtual void write_value(Counter& counter, std::int64_t time_ns, double value) = 0;
  virtual void write_instant(std::int64_t time_ns, const std::string& text) = 0;

  // The samples before the start would have times below 0, which Perfetto drops.
  std::int64_t since_origin_ns(std::int64_t time_ns) const {
    return std::max<std::int64_t>(time_ns + shift_ns_, 0);
  }
  const std::string& name_of(const Mark& mark) const { return names_[mark.name]; }
  static const char* name_of(const Gap& gap) {
    return gap.restarted ? "gap: the engine restarted" : "gap: no engine";
  }

 private:
  std::int64_t shift_ns_;
  const Patterns& patterns_;
  stream::SeriesTable table_;
  std::vector<Counter> counters_;  // by series
  std::vector<std::string> names_{1};
};

}  // namespace hwtap::render

// The data of a report's charts, in a bounded size however long the recordings are.
#pragma once

#include "consumers/render/report/highlights.hpp"
#include "consumers/render/report/plot.hpp"
#include "consumers/render/report/strip.hpp"
#include "consumers/stream/files/recording_index.hpp"

namespace hwtap::render {

using namespace stream;

class Charts {
 public:
  // Reads the recordings, and thins them until their JSON fits in `most_bytes`.
  Charts(const std::vector<RecordingIndex>& recordings, const Patterns& patterns,
         const Highlights& highlights, std::size_t most_bytes);

  void write_json(const Write& write, std::size_t most_lines = SIZE_MAX) const;

  std::size_t still_count() const { return still_; }
  std::size_t left_out_count() const { return left_out_; }

 private:
  class Reader;

  struct Line {
    std::size_t node;
    std::size_t series;
    bool is_main;  // shown before the reader asks for more
    ThinnedPlot plot;

    std::size_t shares() const { return is_main ? 3 : 1; }
  };

  void choose_lines(const Patterns& patterns, const std::set<std::string>& featured);
  void read_recording(std::size_t node);
  void thin_to(std::size_t stretches);
  void fit(std::size_t most_bytes);
  std::size_t bytes_with_lines(std::size_t lines) const;
  void write_line(JsonWriter& json, const Line& line) const;

  const std::vector<RecordingIndex>& recordings_;
  std::int64_t origin_ns_;
  std::int64_t length_us_ = 1;
  std::deque<Line> lines_;
  std::size_t stretches_ = 0;  // in all the lines
  std::vector<std::pair<std::string, ThinnedStrip>> regions_;
  ThinnedStrip slow_{20'000};
  ThinnedStrip gaps_{2000};
  std::size_t still_ = 0;
  std::size_t left_out_ = 0;
};

}  // namespace hwtap::render

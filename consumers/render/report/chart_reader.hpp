// Takes one recording's stream into the lines and strips of the charts.
#pragma once

#include "consumers/render/report/charts.hpp"
#include "consumers/stream/steps.hpp"

namespace hwtap::render {

class Charts::Reader : public Sink {
 public:
  Reader(Charts& charts, std::size_t node);

  void group(const shm::Group& group) override { steps_.add(group); }
  void name(std::uint32_t parent, std::string_view text) override;
  void sample(const Sample& sample) override;
  void mark(const Mark& mark) override;
  void gap(const Gap& gap) override { cover(charts_.gaps_, gap.begin_ns, gap.end_ns); }

  // Draws what the stream left open: each gauge's last reading, and the regions of a killed recorder.
  void finish();

 private:
  struct Series {
    Plot* plot = nullptr;  // if it is charted
    std::uint32_t group = 0;

    // A gauge's latest reading, which is drawn once the next sample tells how long it stood.
    std::optional<double> level;
    std::int64_t read_ns = 0;
  };

  struct Name {
    std::string path;
    Strip* strip = nullptr;  // if it is charted
    std::int64_t open = 0;
    std::int64_t since_ns = 0;
  };

  std::int64_t time_of(std::int64_t time_ns) const;
  void draw(Plot& plot, std::int64_t begin_ns, std::int64_t end_ns, double value);
  void cover(Strip& strip, std::int64_t begin_ns, std::int64_t end_ns, bool is_partial = false) const;

  Charts& charts_;
  const RecordingIndex& index_;
  Steps steps_;
  std::vector<Series> series_;
  std::vector<Name> names_{1};
};

}  // namespace hwtap::render

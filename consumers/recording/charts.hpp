// The data of a report's charts, in a bounded size however long the recordings are.
#pragma once

#include <map>
#include <memory>

#include "consumers/recording/outline.hpp"
#include "consumers/recording/plot.hpp"

namespace hwtap::recording {

class Charts {
 public:
  // The metrics with the full names in `featured` come first.
  Charts(const std::vector<Outline>& recordings, const analysis::Patterns& patterns,
         const std::set<std::string>& featured);

  // Takes the stream of the recording with this number.
  std::unique_ptr<analysis::Sink> sink_for(std::size_t node);

  std::string json(std::size_t most_bytes);

  std::size_t still_count() const { return still_; }
  std::size_t left_out_count() const { return left_out_; }

 private:
  class Reader;

  // For each step of the time axis, whether anything touched it.
  using Strip = std::vector<bool>;

  struct Line {
    std::size_t node;
    const shm::Metric* metric;
    bool is_main;
    Plot plot;
  };

  void touch(Strip& strip, std::int64_t begin_us, std::int64_t end_us) const;
  std::string line_json(const Line& line) const;

  const std::vector<Outline>& recordings_;
  std::int64_t origin_ns_;
  std::int64_t length_us_ = 1;
  std::vector<Line> lines_;
  std::vector<std::vector<Line*>> by_series_;  // by node
  std::map<std::string, Strip> regions_;       // by path
  Strip slow_;
  Strip gaps_;
  std::size_t still_ = 0;
  std::size_t left_out_ = 0;
};

}  // namespace hwtap::recording

// Compares the sample intervals that a slow mark overlaps with the ordinary ones, which no mark overlaps.
// Slow marks arrive late, so each interval is held for a while before it is counted as marked or ordinary.
#pragma once

#include <functional>

#include "consumers/model/summary.hpp"
#include "consumers/stream/series_table.hpp"

namespace hwtap::analysis {

using namespace stream;

class ContrastFold {
 public:
  static constexpr std::size_t kHeldBytes = 8 << 20;
  static constexpr std::size_t kMostMarkNames = 16;

  explicit ContrastFold(const SeriesTable& table) : table_(table) {}

  // Call this before SeriesTable::advance(), which replaces the group's last sample.
  void sample(const Sample& sample);

  // Returns false, and drops the mark, if kMostMarkNames other names have been seen.
  // `name_of` is called only for a name's first mark.
  bool mark(const Mark& mark, const std::function<std::string()>& name_of);

  // By the numbers of their names.
  std::map<std::uint32_t, SlowMarks> finish();

 private:
  struct Moments {
    double count = 0;
    double mean = 0;
    double squares = 0;

    void add(double value) {
      const double step = value - mean;
      mean += step / ++count;
      squares += step * (value - mean);
    }
  };

  struct Interval {
    std::uint32_t group;
    std::int64_t begin_ns;
    std::int64_t end_ns;
    std::int64_t period_ns;
    std::vector<float> values;  // by column; NaN where there is no value

    std::size_t bytes() const { return sizeof *this + 16 + values.size() * sizeof(float); }
  };

  struct NamedMarks {
    SlowMarks contrast;
    std::map<std::int64_t, std::int64_t> stretches;  // the marked times: end to begin, never touching
    std::map<std::int32_t, std::uint64_t> by_cpu;
    std::vector<Moments> marked;             // by series
    std::vector<Moments> edges;              // by series: a marked interval less the ordinary one next to it
    std::set<std::uint32_t> groups_in_mark;  // whose last interval was marked
    std::map<std::uint32_t, std::int64_t> finest_ns;  // by group: the period of its marked intervals
  };

  void count_edge(NamedMarks& named, const Interval& interval, bool is_marked);
  void count_oldest();
  std::optional<SlowMarks::Difference> difference(const NamedMarks& kind, std::size_t series) const;

  const SeriesTable& table_;
  std::deque<Interval> held_;
  std::size_t held_bytes_ = 0;
  std::int64_t counted_ns_ = 0;
  std::int64_t finest_ns_ = kLatestNs;
  std::int64_t first_mark_ns_ = kLatestNs;               // when the first slow mark ended
  std::int64_t last_mark_ns_ = 0;                        // when the latest began
  std::map<std::uint32_t, std::int64_t> fine_since_ns_;  // by group, if a request has shortened its period
  std::map<std::uint32_t, NamedMarks> by_name_;          // by name
  std::map<std::uint32_t, std::vector<float>>
      last_values_;                // by group: of the interval that was counted last
  std::vector<Moments> ordinary_;  // by series
};

}  // namespace hwtap::analysis

// Two runs as their saved summaries give them, and what differs between them.
#pragma once

#include <map>
#include <set>

#include "consumers/model/packed_metric.hpp"

namespace hwtap::model {

// A finding as a saved summary has it: in words, without its figures.
struct SavedFinding {
  std::string kind;
  std::string device;
  std::string text;
  bool unchecked_in_other = false;
};

// A counter's rate, a gauge's mean, or one bit's share of the time.
struct Level {
  PackedMetric metric;
  std::string bit;
  double value = 0;
  double spread = 0;
  bool estimate = false;
  bool is_total = false;  // `value` is a counter's change, yet to be divided by the run's length
};

struct SavedRun {
  double seconds = 0;
  std::map<std::string, Level> levels;  // by a key that is the same on another node
  std::vector<SavedFinding> findings;
  std::set<std::string> unchecked_kinds;
};

struct Comparison {
  struct Difference {
    PackedMetric metric;
    std::string bit;
    double good;
    double bad;
    double score;
    bool estimate;
  };

  double good_seconds;
  double bad_seconds;
  std::vector<Difference> differences;  // the largest first
  std::vector<SavedFinding> only_bad;
  std::vector<SavedFinding> only_good;
  std::vector<std::string> unmatched;  // metrics that have figures in one run alone
};

}  // namespace hwtap::model

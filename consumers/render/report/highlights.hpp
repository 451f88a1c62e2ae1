// What a page puts first, gathered from the summary of each node in a size that does not grow with nodes.
#pragma once

#include <unordered_set>

#include "consumers/render/report/sections.hpp"

namespace hwtap::render {

class Highlights {
 public:
  void add(const Summary& summary);

  // The full names of the metrics that differ most around slow marks.
  const std::set<std::string>& suspects() const { return suspects_; }

  // The paths for the chart of regions, the longest first.
  std::vector<std::string> charted_regions() const;

  // A sentence on the regions that are not in their chart, if there are any.
  std::string uncharted_regions_text() const;

  // The ranking for each node's slow marks, those that took the most time first.
  std::string slow_marks_html() const;

 private:
  struct Ranked {
    double seconds;
    std::string text;
  };

  void add_region(const Region& region);

  std::set<std::string> suspects_;
  std::vector<Ranked> regions_;  // paths, by their time on the node where they took longest
  std::unordered_set<std::size_t> path_hashes_;
  std::vector<Ranked> slow_marks_;  // HTML
  std::size_t slow_mark_count_ = 0;
};

}  // namespace hwtap::render

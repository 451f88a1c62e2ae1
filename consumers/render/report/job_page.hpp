// What a job's page has above its charts: the verdict, the findings, and the ranks as a map and as a table.
#pragma once

#include "consumers/render/job/job_report.hpp"
#include "consumers/render/report/heat_map.hpp"
#include "consumers/render/report/rank_rows.hpp"

namespace hwtap::render {

class JobPage {
 public:
  explicit JobPage(const std::vector<RecordingIndex>& recordings)
      : recordings_(recordings), heat_map_(recordings) {}

  void add_node(std::size_t node, const Summary& summary);

  // Call it once, after the last node.
  std::string html(const JobReport& job);

 private:
  std::string heat_map_html();

  const std::vector<RecordingIndex>& recordings_;
  HeatMap heat_map_;
  RankRows rank_rows_;
};

}  // namespace hwtap::render

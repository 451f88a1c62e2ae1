#include "consumers/render/report/report.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "consumers/analysis/follower.hpp"
#include "consumers/render/quoting.hpp"
#include "consumers/render/report/charts.hpp"
#include "consumers/render/report/sections.hpp"
#include "consumers/render/summary_json.hpp"
#include "consumers/stream/files/replay.hpp"
#include "report_assets.hpp"

namespace hwtap::render {
namespace {

constexpr std::size_t kMostPageBytes = 9'500'000;
constexpr std::size_t kMostRegionFigures = 4'000'000;
constexpr std::size_t kClocksInAFigure = 8;  // so many of a region's clocks take one figure's memory

// Nothing in the page may load, send or run anything but what it came with.
constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>hwtap report</title>
)";

constexpr std::string_view kChartsSection = R"(<h2>Charts</h2>
<div id="controls"><input id="filter" type="search" placeholder="net.* or cpu.time{cpu=0}" aria-label="Filter metrics">
<label><input id="all" type="checkbox"> every metric that changed</label>
<button id="whole" type="button">Whole run</button>
<output id="time"></output>
<span class="hint">Drag to zoom, Shift-drag to pan. <span class="slow">Slow marks</span> and <span class="gap">gaps</span> are shaded.</span></div>
<p class="hint">A band spans the least and the most of several samples. What is hatched was there for only a part of its time.</p>
)";

constexpr std::string_view kNoCharts = R"(<h2>Charts</h2>
<p>This hwtap was built without dygraphs, so there are none. hwtap export --perfetto gives the same series.</p>
)";

// All of a page but its charts.
struct PageText {
  std::string above;
  std::string below;
  Highlights highlights;
};

// The follower's memory grows with regions times metrics, and with regions times groups, so both are bounded.
void require_room_for_regions(const RecordingIndex& index, const Patterns& patterns) {
  const std::size_t metrics = std::ranges::count_if(index.series, [&](const RecordingIndex::Series& series) {
    return model::is_kept_for_regions(*series.metric, patterns);
  });
  if (index.regions * (metrics + index.groups / kClocksInAFigure) <= kMostRegionFigures) return;
  throw std::runtime_error(fmt::format(
      "{} has {} regions, and {} metrics in {} groups for each, which is over a report's limit of 4 million "
      "figures; choose fewer metrics with -m, or use hwtap export",
      quote(index.path), index.regions, metrics, index.groups));
}

// Refuses a node or a rank that two recordings both have, since it would count twice.
void claim(std::map<std::string, std::string>& owners, const std::string& what, const std::string& path) {
  const auto [place, is_new] = owners.try_emplace(what, path);
  if (is_new) return;
  throw std::runtime_error(quote(place->second) + " and " + quote(path) + " both have " + what +
                           ", so they are not of one job; give each job a directory of its own");
}

PageText follow_all(const std::vector<RecordingIndex>& recordings, const std::vector<Unreadable>& unreadable,
                    bool as_job, const Patterns& patterns, OutputFile* json) {
  JobReport job(!patterns.empty());
  std::map<std::string, std::string> owners;
  Highlights highlights;
  for (const RecordingIndex& index : recordings) {
    require_room_for_regions(index, patterns);
    analysis::Follower follower(patterns, index.has_slow_marks);
    replay(index.path, follower, index.frames);
    const Summary& summary = follower.finish();
    highlights.add(summary);
    if (!as_job) {
      if (json != nullptr) json->add(summary_json(summary));
      return {overview_html(summary), metrics_html(summary), std::move(highlights)};
    }
    claim(owners, "the node " + quote(summary.start.host), index.path);
    for (const Rank& rank : summary.ranks) claim(owners, "rank " + std::to_string(rank.rank), index.path);
    Summary node = summary;
    if (index.is_apart) {
      node.start.notes.emplace_back(
          "It was recorded at another time than the rest, so it is of another job or its clock is wrong.");
    }
    job.add_node(node);
  }
  for (const Unreadable& one : unreadable) job.add_failed_node(escaped_name(one.host), one.why);
  if (json != nullptr) job.write_json([&](std::string_view piece) { json->add(piece); });
  return {job_html(job.sections()) + highlights.slow_marks_html(), "", highlights};
}

}  // namespace

void write_report(const std::vector<RecordingIndex>& recordings, const std::vector<Unreadable>& unreadable,
                  bool as_job, const Patterns& patterns, OutputFile& page, OutputFile* json) {
  if (has_privileged_values(recordings)) {
    page.keep_private();
    if (json != nullptr) json->keep_private();
  }
  const PageText text = follow_all(recordings, unreadable, as_job, patterns, json);
  if (json != nullptr) json->flush();
  if (kDygraphJs.empty()) {
    page.add(fmt::format("{}<style>{}</style></head><body>\n{}{}{}<script>{}</script></body></html>\n", kHead,
                         kReportCss, text.above, kNoCharts, text.below, kPrintingJs));
    return page.flush();
  }
  const std::string front = fmt::format("{}<style>{}{}</style></head><body>\n{}{}", kHead, kDygraphCss,
                                        kReportCss, text.above, kChartsSection);
  const std::string uncharted = html_text(text.highlights.uncharted_regions_text());
  const std::string scripts = fmt::format("<script>{}</script>\n<script>{}{}</script>\n</body></html>\n",
                                          kDygraphJs, kPrintingJs, kReportJs);
  const std::size_t taken = front.size() + uncharted.size() + text.below.size() + scripts.size();
  const Charts charts(recordings, patterns, text.highlights,
                      kMostPageBytes - std::min(kMostPageBytes, taken));
  page.add(front);
  if (!uncharted.empty()) page.add("<p class=\"hint\">" + uncharted + "</p>\n");
  page.add("<div id=\"charts\"></div>\n");
  page.add(fmt::format(
      "<p class=\"hint\">{} metrics never changed, and have no chart.{}</p>\n", charts.still_count(),
      charts.left_out_count() == 0
          ? ""
          : fmt::format(" {} more had no room; choose some with -m.", charts.left_out_count())));
  page.add(text.below + R"(<script id="data" type="application/json">)");
  charts.write_json([&](std::string_view piece) { page.add(piece); });
  page.add("</script>\n" + scripts);
  page.flush();
}

}  // namespace hwtap::render

#include "consumers/recording/report.hpp"

#include <fmt/chrono.h>

#include "consumers/analysis/follower.hpp"
#include "consumers/display/json.hpp"
#include "consumers/recording/charts.hpp"
#include "consumers/recording/replay.hpp"
#include "consumers/recording/sections.hpp"
#include "report_assets.hpp"
#include "shm/support/text.hpp"

namespace hwtap::recording {
namespace {

constexpr std::size_t kMostPageBytes = 9'500'000;

// Nothing in the page may load, send or run anything but what it came with.
constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>hwtap report</title>
)";

constexpr std::string_view kChartsSection = R"(<h2>Charts</h2>
<div id="controls"><input id="filter" type="search" placeholder="Filter metrics" aria-label="Filter metrics">
<label><input id="all" type="checkbox"> every metric that changed</label>
<button id="whole" type="button">Whole run</button>
<span class="hint">Drag to zoom, Shift-drag to pan. <span class="slow">Slow marks</span> and <span class="gap">gaps</span> are shaded.</span></div>
<div id="charts"></div>
)";

constexpr std::string_view kNoCharts = R"(<h2>Charts</h2>
<p>This hwtap was built without dygraphs, so there are none. hwtap export --perfetto gives the same series.</p>
)";

std::set<std::string> suspects_in(const analysis::Summary& summary) {
  std::set<std::string> names;
  for (const analysis::Contrast& contrast : summary.contrasts) {
    if (!contrast.differences.empty()) names.insert(shm::full_name(*contrast.differences[0].metric));
  }
  return names;
}

// All of a page but its charts.
struct Findings {
  std::string above;
  std::string below;
  std::set<std::string> suspects;
};

// A node or a rank that is there twice would count twice.
void claim(std::map<std::string, std::string>& owners, const std::string& what, const std::string& path) {
  const auto [place, is_new] = owners.try_emplace(what, path);
  if (is_new) return;
  throw std::runtime_error(quote(place->second) + " and " + quote(path) + " both have " + what +
                           ", so they are not of one job; give each job a directory of its own");
}

Findings follow_all(const std::vector<Outline>& recordings, const std::vector<Unreadable>& unreadable,
                    bool as_job, const analysis::Patterns& patterns, OutputFile* json) {
  job::Job job(!patterns.empty());
  std::map<std::string, std::string> owners;
  for (const Outline& outline : recordings) {
    analysis::Follower follower(patterns, outline.has_slow_marks);
    replay(outline.path, follower, outline.frames);
    analysis::Summary summary = follower.finish();
    if (!as_job) {
      if (json != nullptr) json->add(analysis::summary_json(summary));
      return {overview_html(summary), metrics_html(summary), suspects_in(summary)};
    }
    claim(owners, "the node " + quote(summary.start.host), outline.path);
    for (const analysis::Rank& rank : summary.ranks)
      claim(owners, "rank " + std::to_string(rank.rank), outline.path);
    if (outline.is_apart)
      summary.start.notes.emplace_back(
          "It was recorded at another time than the rest, so it is of another job or its clock is wrong.");
    job.add_node(analysis::summary_json(summary));
  }
  for (const Unreadable& one : unreadable)
    job.add_node(display::JsonObject().text("host", escaped_name(one.host)).text("failure", one.why).done());
  if (json != nullptr) job.write_json([&](std::string_view piece) { json->add(piece); });
  return {job_html(job.sections())};
}

}  // namespace

void write_report(const std::vector<Outline>& recordings, const std::vector<Unreadable>& unreadable,
                  bool as_job, const analysis::Patterns& patterns, OutputFile& page, OutputFile* json) {
  if (has_privileged_values(recordings)) {
    page.keep_private();
    if (json != nullptr) json->keep_private();
  }
  const Findings findings = follow_all(recordings, unreadable, as_job, patterns, json);
  if (json != nullptr) json->flush();
  if (kDygraphJs.empty()) {
    page.add(fmt::format("{}<style>{}</style></head><body>\n{}{}{}</body></html>\n", kHead, kReportCss,
                         findings.above, kNoCharts, findings.below));
    return page.flush();
  }
  Charts charts(recordings, patterns, findings.suspects);
  for (std::size_t node = 0; node < recordings.size(); ++node)
    replay(recordings[node].path, *charts.sink_for(node), recordings[node].frames);

  const std::string front = fmt::format("{}<style>{}{}</style></head><body>\n{}{}", kHead, kDygraphCss,
                                        kReportCss, findings.above, kChartsSection);
  const std::string& tables = findings.below;
  const std::string scripts =
      fmt::format("<script>{}</script>\n<script>{}</script>\n</body></html>\n", kDygraphJs, kReportJs);
  const std::string data =
      charts.json(kMostPageBytes - std::min(kMostPageBytes, front.size() + tables.size() + scripts.size()));
  page.add(front);
  page.add(fmt::format(
      "<p class=\"hint\">{} metrics never changed, and have no chart.{}</p>\n", charts.still_count(),
      charts.left_out_count() == 0
          ? ""
          : fmt::format(" {} more had no room; choose some with -m.", charts.left_out_count())));
  page.add(tables);
  page.add("<script id=\"data\" type=\"application/json\">" + data + "</script>\n" + scripts);
  page.flush();
}

}  // namespace hwtap::recording

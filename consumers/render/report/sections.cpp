#include "consumers/render/report/sections.hpp"

#include <fmt/chrono.h>

#include "base/text.hpp"
#include "consumers/render/quoting.hpp"
#include "consumers/render/units.hpp"
#include "consumers/render/verdict_text.hpp"

namespace hwtap::render {
namespace {

constexpr std::size_t kMostSectionBytes = 400'000;
constexpr std::size_t kLongestCell = 2000;
constexpr std::size_t kMostRegionRows = 1000;

std::string element(const char* tag, std::string_view text) {
  return fmt::format("<{0}>{1}</{0}>", tag, html_text(text.substr(0, kLongestCell)));
}

// The HTML of as many items as fit a section, and a count of the rest. The caller has dropped `left_out`.
template <class Items, class ToHtml>
std::string bounded(const Items& items, ToHtml to_html, const char* before, const char* after,
                    std::size_t left_out = 0) {
  std::string html = before;
  std::size_t shown = 0;
  for (auto item = items.begin(); item != items.end() && html.size() < kMostSectionBytes; ++item, ++shown)
    html += to_html(*item);
  html += after;
  left_out += items.size() - shown;
  if (left_out == 0) return html;
  return html + fmt::format("<p class=\"hint\">{} more are in the output of --json.</p>\n", left_out);
}

std::string row(const char* tag, const Cells& cells) {
  std::string html = "<tr>";
  for (const std::string& cell : cells) html += element(tag, cell);
  return html + "</tr>\n";
}

std::string table(const Cells& headings, const std::vector<Cells>& rows, std::size_t left_out = 0) {
  return bounded(
      rows, [](const Cells& cells) { return row("td", cells); }, ("<table>" + row("th", headings)).c_str(),
      "</table>\n", left_out);
}

std::string list(const auto& items, const auto& text_of, const char* opening) {
  return bounded(
      items, [&](const auto& one) { return element("li", text_of(one)); }, opening, "</ul>\n");
}

std::string figures_table(const Scope& scope, bool by_patterns) {
  const std::vector<Cells> rows =
      mapped(noteworthy(scope, by_patterns), [](const Figures* one) { return figures_cells(*one); });
  return rows.empty() ? "" : table({"Metric", "Change or mean", "Rate or range", ""}, rows);
}

// The regions in the summary's order, without the shortest if there are too many.
std::vector<const Region*> longest_regions(const Summary& summary) {
  std::vector<const Region*> regions = mapped(summary.regions, [](const Region& one) { return &one; });
  std::ranges::stable_sort(regions, std::greater(), &Region::wall_seconds);
  regions.resize(std::min(regions.size(), kMostRegionRows));
  std::ranges::sort(regions);
  return regions;
}

std::string regions_html(const Summary& summary) {
  if (summary.regions.empty()) return "";
  const std::vector<Cells> rows = mapped(longest_regions(summary), [](const Region* region) {
    const std::string throttled = throttling_text(*region);
    const std::string note = (throttled.empty() ? "" : "throttled: " + throttled + ". ") +
                             (region->estimate ? "has estimates" : "");
    return region_cells(
        join(region->path, "/").substr(0, kLongestCell), *region,
        {region->share ? readable(region->share->user_seconds + region->share->system_seconds, "seconds")
                       : "",
         region->share ? readable(region->share->wait_seconds, "seconds") : "", note});
  });
  return "<h2>Regions</h2>\n" +
         table({"Region", "Calls", "Time", "Each", "Energy", "Running", "Waiting for a CPU", ""}, rows,
               summary.regions.size() - rows.size());
}

}  // namespace

std::string contrast_html(const Contrast& contrast, const std::string& lead) {
  std::vector<Cells> rows;
  for (const Contrast::Difference& one : contrast.differences) {
    if (rows.size() == 8) break;
    rows.push_back({shm::full_name(*one.metric), level_text(*one.metric, one.marked),
                    level_text(*one.metric, one.ordinary), one.on_marked_cpu ? "on that CPU" : ""});
  }
  return element("p", lead + contrast_heading(contrast)) +
         (rows.empty() ? "" : table({"Metric", "Around marks", "Otherwise", ""}, rows));
}

std::string slow_marks_html(const std::vector<std::string>& rankings, std::size_t count) {
  if (count == 0) return "";
  return bounded(rankings, std::identity(), "<h2>Slow marks</h2>\n", "", count - rankings.size());
}

std::string overview_html(const Summary& summary) {
  const std::time_t date = (summary.start.time_ns + summary.wall_offset_ns) / 1'000'000'000;
  std::string html =
      element("h1", summary.start.command.empty() ? summary.start.host : join(summary.start.command, " "));
  html += element(
      "p", fmt::format("{} on {}, from {:%F %T} UTC{}. The counters are the whole node's.",
                       readable(summary.wall_seconds, "seconds"), summary.start.host, fmt::gmtime(date),
                       summary.end.status ? fmt::format(", with exit status {}", *summary.end.status) : ""));
  const auto caveat_html = [](const std::string& caveat) {
    return "<p class=\"caveat\">" + html_text(caveat.substr(0, kLongestCell)) + "</p>\n";
  };
  html += bounded(caveats_of(summary), caveat_html, "", "");
  if (summary.account) html += "<h2>Verdict</h2>\n" + element("p", verdict_text(summary));
  const std::string unseen = join(blind_spots_of(summary), "; ");
  html += "<h2>Findings</h2>\n";
  if (!summary.findings.empty()) html += list(summary.findings, finding_text, "<ul class=\"findings\">");
  if (summary.findings.empty() && unseen.empty()) html += "<p>None.</p>\n";
  if (!unseen.empty()) html += caveat_html("This is no all-clear, as " + unseen + '.');
  if (summary.account) {
    const auto cells_of = [](const auto& row) { return Cells{row.first, row.second}; };
    html += table({"The run's own account", ""}, mapped(account_rows(*summary.account), cells_of));
  }
  html += element("p", "Energy: " + energy_text(summary) + '.');
  const auto text_of_unchecked = [](const Unchecked& one) { return unchecked_words(one).text(); };
  if (!summary.not_checked.empty())
    html += fmt::format("<details><summary>Not checked: {}</summary>{}</details>\n",
                        summary.not_checked.size(), list(summary.not_checked, text_of_unchecked, "<ul>"));
  html += regions_html(summary);
  const auto rankings = mapped(summary.contrasts, [](const Contrast& one) { return contrast_html(one, ""); });
  return html + slow_marks_html(rankings, rankings.size());
}

std::string job_html(const std::vector<Section>& sections) {
  const auto paragraph = [](const std::string& sentence) { return element("p", sentence); };
  std::string html = "<h1>hwtap job report</h1>\n";
  for (const Section& section : sections) {
    if (!section.title.empty()) html += element("h2", section.title);
    if (!section.rows.empty()) html += table(section.headings, section.rows);
    html += bounded(section.sentences, paragraph, "", "\n");
  }
  return html;
}

std::string metrics_html(const Summary& summary) {
  const auto details = [&](const Region& region) {
    return "<details>" + element("summary", "In " + join(region.path, "/")) +
           figures_table(region, summary.by_patterns) + "</details>\n";
  };
  return "<h2>Totals</h2>\n" + figures_table(summary, summary.by_patterns) +
         bounded(summary.regions, details, "", "");
}

}  // namespace hwtap::render

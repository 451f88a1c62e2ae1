#include "consumers/render/summary_text.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "consumers/render/phrases.hpp"
#include "consumers/render/table.hpp"
#include "consumers/render/units.hpp"

namespace hwtap::render {
namespace {

constexpr std::size_t kMostRows = 24;
constexpr std::size_t kMostRegions = 30;
constexpr std::size_t kMostDetailedRegions = 8;
constexpr std::size_t kDifferencesShown = 5;

std::string more_text(std::size_t all, std::size_t shown) {
  return all <= shown ? "" : "  ... and " + std::to_string(all - shown) + " more, which the JSON has\n";
}

std::string metrics_table(const std::vector<const Figures*>& rows, std::size_t most) {
  Table table({"METRIC", right_aligned("CHANGE OR MEAN"), right_aligned("RATE OR RANGE"), "NOTE"});
  for (std::size_t i = 0; i < std::min(rows.size(), most); ++i) table.add(figures_cells(*rows[i]));
  return table.text("  ") + more_text(rows.size(), most);
}

std::string regions_text(const Summary& summary) {
  if (summary.regions.empty()) return "";
  Table table({"REGION", right_aligned("CALLS"), right_aligned("TIME"), right_aligned("EACH"),
               right_aligned("ENERGY"), "THROTTLED", "NOTE"});
  std::string details;
  for (std::size_t i = 0; i < std::min(summary.regions.size(), kMostRegions); ++i) {
    const Region& region = summary.regions[i];
    std::vector<std::string> notes;
    if (summary.by_patterns ? region.estimate : region.energy.estimate) notes.emplace_back("has estimates");
    if (region.unfinished > 0) notes.push_back(std::to_string(region.unfinished) + " unfinished");
    const std::string name = std::string(2 * (region.path.size() - 1), ' ') + region.path.back();
    table.add(region_cells(name, region, {throttling_text(region), join(notes, "; ")}));
    if (summary.by_patterns && i < kMostDetailedRegions)
      details += "\nIn " + quote(join(region.path, "/")) + ":\n" +
                 metrics_table(noteworthy(region, true), kMostRows);
  }
  return "\nRegions" + std::string(summary.by_patterns ? "" : " (-m PATTERN shows metrics for each)") +
         ":\n" + table.text("  ") + more_text(summary.regions.size(), kMostRegions) + details;
}

std::string contrast_text(const Contrast& contrast) {
  Table table({"#", "METRIC", right_aligned("AROUND MARKS"), right_aligned("OTHERWISE"), "NOTE"});
  for (std::size_t i = 0; i < std::min(contrast.differences.size(), kDifferencesShown); ++i) {
    const Contrast::Difference& one = contrast.differences[i];
    std::vector<std::string> notes;
    if (one.on_marked_cpu) notes.emplace_back("on that CPU");
    if (one.resolution_seconds > contrast.resolution_seconds)
      notes.push_back("read every " + readable(one.resolution_seconds, "seconds"));
    table.add({std::to_string(i + 1), shm::full_name(*one.metric), level_text(*one.metric, one.marked),
               level_text(*one.metric, one.ordinary), join(notes, "; ")});
  }
  return "\nSlow " + contrast_heading(contrast) + '\n' + table.text("  ");
}

std::string runs_energy_text(const Summary& summary) {
  std::vector<std::string> late;
  for (const auto& [name, source] : summary.sources) {
    if (source.state == shm::SourceState::starting) late.push_back(name);
  }
  if (late.empty()) return energy_text(summary);
  return (summary.energy.parts.empty() ? "not measured" : energy_text(summary)) +
         "; still starting: " + join(late, ", ");
}

}  // namespace

std::string summary_text(const Summary& summary) {
  const std::string what =
      summary.start.command.empty() ? "The run" : quote(join(summary.start.command, " "));
  std::string text = what + " took " + readable(summary.wall_seconds, "seconds");
  if (summary.end.cpu_ns)
    text += ", and " + readable(seconds_of(*summary.end.cpu_ns), "seconds") + " of CPU time";
  if (summary.end.status.value_or(0) != 0)
    text += "; its exit status was " + std::to_string(summary.end.status.value_or(0));
  text += ". The counters are the whole node's.\n";
  const std::string table =
      metrics_table(noteworthy(summary, summary.by_patterns), summary.by_patterns ? SIZE_MAX : kMostRows);
  if (!table.empty()) text += '\n' + table;
  text += regions_text(summary);
  for (const Contrast& contrast : summary.contrasts) text += contrast_text(contrast);
  text += "\nEnergy: " + printable(runs_energy_text(summary)) + ".\n";
  if (summary.end.overhead.cpu_ns != 0) text += "Overhead: " + overhead_text(summary) + ".\n";
  text += summary.findings.empty() ? "Findings: none.\n" : "Findings:\n";
  for (const Finding& finding : summary.findings) text += "  - " + printable(finding_text(finding)) + '\n';
  if (!summary.not_checked.empty()) text += "Not checked:\n";
  const std::vector<UncheckedWords> unchecked = mapped(summary.not_checked, unchecked_words);
  for (const std::string& line : unchecked_lines(unchecked)) text += "  " + printable(line) + '\n';
  for (const std::string& caveat : caveats_of(summary)) text += printable(caveat) + '\n';
  return text;
}

}  // namespace hwtap::render

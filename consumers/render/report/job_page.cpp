#include "consumers/render/report/job_page.hpp"

#include "consumers/render/report/html.hpp"
#include "consumers/render/report/rank_table.hpp"

namespace hwtap::render {
namespace {

constexpr const char* kHeatMapFrame = R"(<div id="heat">
<div class="heat-controls"><select id="heat-layer" aria-label="What the map shows"></select>
<span class="heat-key"><span id="heat-least"></span><i class="ramp"></i><span id="heat-most"></span></span>
<span class="heat-key"><i class="no-value"></i>no value, or ended</span></div>
<div class="frame"><canvas id="heat-map" tabindex="0" role="img" aria-label="Ranks over time. The arrow keys read its cells."></canvas>
<div id="heat-tip" role="status" hidden></div></div>
<div id="heat-nodes" class="legend"></div><p id="heat-note" class="hint"></p></div>
)";

// Takes the section of that title out of the list. It is empty if there is none.
Section take_section(std::vector<Section>& sections, std::string_view title) {
  const auto found = std::ranges::find(sections, title, &Section::title);
  if (found == sections.end()) return {};
  Section section = std::move(*found);
  sections.erase(found);
  return section;
}

std::string section_html(const Section& section, const char* first_class = "", const char* rest_class = "") {
  const auto paragraph = [&](const std::string& sentence) {
    return element("p", sentence, &sentence == section.sentences.data() ? first_class : rest_class);
  };
  return (section.title.empty() ? "" : element("h2", section.title)) +
         (section.rows.empty() ? "" : table_html(section.headings, section.rows)) +
         bounded(section.sentences, paragraph, "", "\n");
}

}  // namespace

void JobPage::add_node(std::size_t node, const Summary& summary) {
  heat_map_.add_node(node, summary);
  rank_rows_.add_node(node, summary);
}

std::string JobPage::heat_map_html() {
  if (!heat_map_.has_ranks()) return "";
  heat_map_.fill();
  const std::string heading = "<h2>Ranks over time</h2>\n";
  if (!heat_map_.has_values())
    return heading + element("p", "These recordings do not say how the ranks fared over time.", "hint");
  return heading + kHeatMapFrame + R"(<script id="heat-data" type="application/json">)" + heat_map_.json() +
         "</script>\n";
}

std::string JobPage::html(const JobReport& job) {
  std::vector<Section> sections = job.sections();
  std::string html = "<h1>hwtap job report</h1>\n" + section_html(take_section(sections, "Verdict"), "lead");
  html += section_html(take_section(sections, ""));
  const Section findings = take_section(sections, "Findings");
  const char* css_class =
      findings.sentences.empty() || findings.sentences[0].starts_with("None") ? "" : "finding";
  html += section_html(findings, css_class, css_class);
  html += heat_map_html();
  // The terminal's few ranks give way to the whole table.
  take_section(sections, "Ranks");
  html += rank_table_html(rank_rows_.finish(job.findings()), rank_rows_.rank_count(), recordings_);
  for (const Section& section : sections) html += section_html(section);
  return html;
}

}  // namespace hwtap::render

#include <fmt/format.h>

#include "base/text.hpp"
#include "consumers/analysis/output.hpp"
#include "consumers/display/table.hpp"
#include "consumers/display/units.hpp"
#include "consumers/job/job.hpp"
#include "consumers/job/sums.hpp"

namespace hwtap::job {
namespace {

using display::readable;

constexpr std::size_t kMostRows = 30;
constexpr std::size_t kMostDetailedRegions = 8;

std::string energy_sentence(const Sums& sums) {
  const ScopeTotals& whole = sums.whole;
  if (whole.joules.count == 0) return "Energy was not measured: no CPU, GPU or FPGA gives it here.";
  std::set<std::string> parts;
  for (const auto& [name, part] : whole.energy_parts) parts.insert(part.first.name);
  return fmt::format("Energy: {}{}, on {} of {} nodes, which includes only {}.",
                     whole.energy_is_estimate ? "about " : "", readable(whole.joules.total, "joules"),
                     whole.joules.count, sums.nodes.count, join({parts.begin(), parts.end()}, ", "));
}

Section overview(const Sums& sums) {
  Section section;
  section.sentences.push_back(fmt::format(
      "{} took {}, {}on {} node{}.", sums.command.empty() ? "The job" : quote(join(sums.command, " ")),
      readable(sums.seconds(), "seconds"),
      sums.ranks.count == 0
          ? ""
          : fmt::format("with {} rank{} ", sums.ranks.count, sums.ranks.count == 1 ? "" : "s"),
      sums.nodes.count, sums.nodes.count == 1 ? "" : "s"));
  if (const Spread& mpi = sums.whole.mpi_seconds; mpi.count > 0) {
    section.sentences.push_back(
        fmt::format("Time in MPI: {} for each rank ({:.0f} %{}), from {} ({}) to {} ({}).",
                    readable(mpi.mean(), "seconds"), 100 * mpi.total / sums.whole.rank_seconds.total,
                    mpi.max > sums.whole.rank_seconds.max ? ", summed over its threads" : "",
                    readable(mpi.min, "seconds"), mpi.min_at, readable(mpi.max, "seconds"), mpi.max_at));
  }
  section.sentences.push_back(energy_sentence(sums));
  return section;
}

Section metrics(const std::string& title, const ScopeTotals& scope, const Sums& sums) {
  Section section{title, {}, {"METRIC", "TOTAL", "MIN", "MEAN", "MAX", "NOTE"}};
  std::size_t left_out = 0;
  for (const MetricTotals& one : scope.metrics) {
    const shm::Metric& metric = one.metric;
    const bool is_counter = metric.kind == shm::Kind::counter;
    const bool is_headline =
        (metric.flags & shm::kHeadline) != 0 && !metric.name.starts_with("pressure.") && one.each.total != 0;
    if (!sums.by_patterns && (!is_headline || (section.rows.size() == kMostRows && ++left_out > 0))) continue;
    const Spread& lows = is_counter ? one.each : one.lows;
    const Spread& highs = is_counter ? one.each : one.highs;
    const auto text = [&](double number) { return one.each.count == 0 ? "" : readable(number, metric.unit); };
    std::vector<std::string> notes;
    if (!one.is_jobs) notes.emplace_back("node-wide");
    if (one.each.count > 1 && lows.min != highs.max) notes.push_back("most on " + highs.max_at);
    if (one.each.count < sums.nodes.count)
      notes.push_back(fmt::format("{} of {} nodes", one.each.count, sums.nodes.count));
    if (one.estimate) notes.push_back(one.status == "ok" ? "estimate" : one.status);
    section.rows.push_back({shm::full_name(metric), is_counter ? text(one.each.total) : "", text(lows.min),
                            text(one.each.mean()), text(highs.max), join(notes, "; ")});
  }
  if (left_out > 0) section.sentences.push_back(fmt::format("{} more are in the JSON.", left_out));
  return section;
}

Section regions(const Sums& sums) {
  Section section{"Regions", {}, {"REGION", "CALLS", "LONGEST ON A NODE", "IN MPI", "ENERGY", "NOTE"}};
  for (const auto& [path, region] : sums.regions) {
    if (section.rows.size() == kMostRows) break;
    section.rows.push_back(
        {join(path, "/"), std::to_string(region.calls), readable(region.wall_seconds.max, "seconds"),
         region.rank_seconds.total > 0
             ? readable(100 * region.mpi_seconds.total / region.rank_seconds.total, "percent")
             : "",
         region.joules.count == 0 ? "" : readable(region.joules.total, "joules"),
         region.estimate ? "has estimates" : ""});
  }
  if (sums.regions.size() > kMostRows)
    section.sentences.push_back(fmt::format("{} more are in the JSON.", sums.regions.size() - kMostRows));
  return section;
}

std::vector<std::string> unchecked(const std::vector<JobFinding>& all) {
  std::vector<analysis::Finding> findings(all.size());
  std::ranges::transform(all, findings.begin(), &JobFinding::finding);
  return analysis::unchecked_lines(findings);
}

}  // namespace

std::vector<Section> Job::sections() const {
  const Sums& sums = *sums_;
  std::vector<Section> all{overview(sums), metrics("Over the nodes", sums.whole, sums), regions(sums)};
  std::size_t detailed = 0;
  for (const auto& [path, region] : sums.regions) {
    if (sums.by_patterns && ++detailed <= kMostDetailedRegions)
      all.push_back(metrics("In " + quote(join(path, "/")), region, sums));
  }
  Section& findings = all.emplace_back(Section{"Findings"});
  for (const JobFinding& one : sums.odd.findings(sums.seconds()))
    findings.sentences.push_back(one.finding.text);
  if (findings.sentences.empty()) findings.sentences.emplace_back("None.");
  all.push_back({"Not checked", unchecked(sums.odd.not_checked())});
  all.push_back({"Notes", sums.odd.notes()});
  std::erase_if(all, [](const Section& one) { return one.sentences.empty() && one.rows.empty(); });
  return all;
}

std::string sections_text(const std::vector<Section>& sections) {
  using display::Table;
  std::string text;
  for (const Section& section : sections) {
    if (!section.title.empty()) text += '\n' + printable(section.title) + ":\n";
    std::vector<Table::Heading> headings;
    for (const std::string& heading : section.headings) {
      const bool is_text = headings.empty() || headings.size() + 1 == section.headings.size();
      headings.push_back({heading, is_text ? Table::Align::left : Table::Align::right});
    }
    Table table(headings);
    for (const std::vector<std::string>& row : section.rows) table.add(row);
    if (!section.rows.empty()) text += "  " + join(table.lines(), "\n  ") + '\n';
    for (const std::string& sentence : section.sentences)
      text += (section.title.empty() ? "" : "  ") + printable(sentence) + '\n';
  }
  return text;
}

}  // namespace hwtap::job

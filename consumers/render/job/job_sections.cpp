// A job's report as sections, for a terminal or a page.
#include <fmt/format.h>

#include "base/text.hpp"
#include "consumers/render/job/job_report.hpp"
#include "consumers/render/phrases.hpp"
#include "consumers/render/summary_json.hpp"
#include "consumers/render/table.hpp"
#include "consumers/render/units.hpp"

namespace hwtap::render {
namespace {

constexpr std::size_t kMostRows = 30;
constexpr std::size_t kMostDetailedRegions = 8;

std::string energy_sentence(const JobTotals& job) {
  const ScopeTotals& whole = job.whole;
  if (whole.joules.count == 0) return "Energy was not measured: no CPU, GPU or FPGA gives it here.";
  std::set<std::string> parts;
  for (const auto& [name, part] : whole.energy_parts) parts.insert(part.first.name);
  return fmt::format("Energy: {}{}, on {} of {} nodes, which includes only {}.",
                     whole.energy_is_estimate ? "about " : "", readable(whole.joules.total, "joules"),
                     whole.joules.count, job.nodes, join({parts.begin(), parts.end()}, ", "));
}

Section overview(const JobTotals& job) {
  Section section;
  section.sentences.push_back(fmt::format(
      "{} took {}, {}on {} node{}.", job.command.empty() ? "The job" : quote(join(job.command, " ")),
      readable(job.seconds(), "seconds"),
      job.ranks() == 0 ? "" : fmt::format("with {} rank{} ", job.ranks(), job.ranks() == 1 ? "" : "s"),
      job.nodes, job.nodes == 1 ? "" : "s"));
  if (const Spread& mpi = job.whole.mpi_seconds; mpi.count > 0) {
    section.sentences.push_back(
        fmt::format("Time in MPI: {} for each rank ({:.0f} %{}), from {} ({}) to {} ({}).",
                    readable(mpi.mean(), "seconds"), 100 * mpi.total / job.whole.rank_seconds.total,
                    mpi.max > job.whole.rank_seconds.max ? ", summed over its threads" : "",
                    readable(mpi.min, "seconds"), mpi.min_at, readable(mpi.max, "seconds"), mpi.max_at));
  }
  section.sentences.push_back(energy_sentence(job));
  if (job.overhead_seconds.count > 0) {
    section.sentences.push_back(
        fmt::format("Overhead: {} of CPU time for each node, {} of it within the job.",
                    readable(job.overhead_seconds.mean(), "seconds"),
                    readable(job.overhead_seconds_in_run.mean(), "seconds")));
  }
  return section;
}

Section metrics(const std::string& title, const ScopeTotals& scope, const JobTotals& job, bool by_patterns) {
  Section section{title, {}, {"METRIC", "TOTAL", "MIN", "MEAN", "MAX", "NOTE"}};
  std::size_t left_out = 0;
  for (const MetricTotals& one : scope.metrics) {
    const shm::Metric& metric = one.metric;
    const bool is_counter = metric.kind == shm::Kind::counter;
    const bool is_headline = is_headline_total(metric) && one.each.total != 0;
    if (!by_patterns && (!is_headline || (section.rows.size() == kMostRows && ++left_out > 0))) continue;
    const auto text = [&](double number) { return one.each.count == 0 ? "" : readable(number, metric.unit); };
    std::vector<std::string> notes;
    if (!one.is_jobs) notes.emplace_back("node-wide");
    if (one.each.count > 1 && one.lows.min != one.highs.max) notes.push_back("most on " + one.highs.max_at);
    if (one.each.count < job.nodes) notes.push_back(fmt::format("{} of {} nodes", one.each.count, job.nodes));
    if (one.estimate)
      notes.push_back(one.status == Figures::Status::ok ? "estimate" : status_name(one.status));
    section.rows.push_back({shm::full_name(metric), is_counter ? text(one.each.total) : "",
                            text(one.lows.min), text(one.each.mean()), text(one.highs.max),
                            join(notes, "; ")});
  }
  if (left_out > 0) section.sentences.push_back(fmt::format("{} more are in the JSON.", left_out));
  return section;
}

Section regions(const JobTotals& job) {
  Section section{"Regions", {}, {"REGION", "CALLS", "LONGEST ON A NODE", "IN MPI", "ENERGY", "NOTE"}};
  for (const auto& [path, region] : job.regions) {
    if (section.rows.size() == kMostRows) break;
    section.rows.push_back(
        {join(path, "/"), std::to_string(region.calls), readable(region.wall_seconds.max, "seconds"),
         region.rank_seconds.total > 0
             ? readable(100 * region.mpi_seconds.total / region.rank_seconds.total, "percent")
             : "",
         region.joules.count == 0 ? "" : readable(region.joules.total, "joules"),
         region.estimate ? "has estimates" : ""});
  }
  if (job.regions.size() > kMostRows)
    section.sentences.push_back(fmt::format("{} more are in the JSON.", job.regions.size() - kMostRows));
  return section;
}

}  // namespace

std::vector<Section> JobReport::sections() const {
  const JobTotals& job = totals_;
  std::vector<Section> all{overview(job), metrics("Over the nodes", job.whole, job, by_patterns_),
                           regions(job)};
  std::size_t detailed = 0;
  for (const auto& [path, region] : job.regions) {
    if (by_patterns_ && ++detailed <= kMostDetailedRegions)
      all.push_back(metrics("In " + quote(join(path, "/")), region, job, by_patterns_));
  }
  const std::vector<std::string> findings = mapped(odd_nodes_.findings(job.seconds()), job_finding_text);
  all.push_back({"Findings", findings.empty() ? std::vector<std::string>{"None."} : findings});
  const auto unchecked = mapped(remarks_.not_checked(odd_nodes_.count()), &JobRemarks::UncheckedOn::words);
  all.push_back({"Not checked", unchecked_lines(unchecked)});
  all.push_back({"Notes", remarks_.notes()});
  std::erase_if(all, [](const Section& one) { return one.sentences.empty() && one.rows.empty(); });
  return all;
}

std::string sections_text(const std::vector<Section>& sections) {
  std::string text;
  for (const Section& section : sections) {
    if (!section.title.empty()) text += '\n' + printable(section.title) + ":\n";
    std::vector<Table::Heading> headings;
    for (const std::string& heading : section.headings) {
      const bool is_text = headings.empty() || headings.size() + 1 == section.headings.size();
      headings.push_back({heading.c_str(), is_text ? Table::Align::left : Table::Align::right});
    }
    Table table(headings);
    for (const std::vector<std::string>& row : section.rows) table.add(row);
    text += table.text("  ");
    for (const std::string& sentence : section.sentences)
      text += (section.title.empty() ? "" : "  ") + printable(sentence) + '\n';
  }
  return text;
}

}  // namespace hwtap::render

#include "consumers/render/commands/comparison.hpp"

#include <fmt/format.h>

#include "base/text.hpp"
#include "consumers/render/phrases.hpp"
#include "consumers/render/summary_json.hpp"
#include "consumers/render/table.hpp"
#include "consumers/render/units.hpp"

namespace hwtap::render {
namespace {

std::string change_text(double good, double bad) {
  if (good <= 0 || bad < 0) return good == 0 ? "from 0" : "";
  return bad >= 2 * good ? readable(bad / good, "") + 'x' : fmt::format("{:+.0f} %", 100 * (bad / good - 1));
}

std::string device_text(const PackedMetric& metric) {
  return metric.device().empty() ? device_name(device_of(metric.unpacked())) : std::string(metric.device());
}

std::string saved_text(const SavedFinding& finding) {
  return finding.text +
         (finding.unchecked_in_other ? " The other run could not be fully checked for this." : "");
}

std::string findings_text(const char* heading, const std::vector<SavedFinding>& findings) {
  std::string text = findings.empty() ? "" : heading;
  for (const SavedFinding& one : findings) text += "  - " + printable(saved_text(one)) + '\n';
  return text;
}

}  // namespace

std::string comparison_text(const Comparison& comparison, std::size_t most_rows) {
  std::string text =
      fmt::format("The good run took {}, and the bad one {} ({}). Counters are compared by their rates.\n",
                  readable(comparison.good_seconds, "seconds"), readable(comparison.bad_seconds, "seconds"),
                  change_text(comparison.good_seconds, comparison.bad_seconds));
  Table table({right_aligned("#"), "DEVICE", "METRIC", right_aligned("GOOD"), right_aligned("BAD"),
               right_aligned("CHANGE"), "NOTE"});
  const std::size_t rows = std::min(most_rows, comparison.differences.size());
  for (std::size_t i = 0; i < rows; ++i) {
    const Comparison::Difference& one = comparison.differences[i];
    const shm::Metric metric = one.metric.unpacked();
    shm::Labels labels = metric.labels;
    // The device has a column of its own.
    std::erase_if(labels, [](const shm::Label& label) {
      return label.key == "pci" || label.key == "uuid" || label.key == "vendor";
    });
    table.add({std::to_string(i + 1), device_text(one.metric),
               shm::full_name(metric.name, labels) + (one.bit.empty() ? "" : ' ' + one.bit),
               level_text(metric, one.good), level_text(metric, one.bad), change_text(one.good, one.bad),
               one.estimate ? "estimate" : ""});
  }
  text += rows == 0 ? "\nNo metric differs by much.\n" : '\n' + table.text();
  if (rows < comparison.differences.size())
    text += fmt::format("... and {} smaller ones, which -n shows\n", comparison.differences.size() - rows);
  text += findings_text("\nFindings in the bad run alone:\n", comparison.only_bad) +
          findings_text("\nFindings in the good run alone:\n", comparison.only_good);
  if (!comparison.unmatched.empty())
    text += fmt::format("\nNot compared: {} metrics that only one run could measure, such as {}.\n",
                        comparison.unmatched.size(), comparison.unmatched[0]);
  return text;
}

void write_comparison_json(const Comparison& comparison, const Write& write) {
  JsonWriter json(write);
  const auto write_finding = [&](const SavedFinding& one) {
    begin_finding(json, one.kind, one.device, saved_text(one)).end();
  };
  json.begin_object().add("good_seconds", comparison.good_seconds).add("bad_seconds", comparison.bad_seconds);
  json.add_list("differences", comparison.differences, [&](const Comparison::Difference& one) {
    const shm::Metric metric = one.metric.unpacked();
    json.begin_object(metric);
    if (!one.bit.empty()) json.add("bit", one.bit);
    json.add("device", device_text(one.metric)).add_unit_and_kind(metric).add("good", one.good);
    json.add("bad", one.bad).add("score", one.score).add("estimate", one.estimate).end();
  });
  json.add_list("findings_only_bad", comparison.only_bad, write_finding);
  json.add_list("findings_only_good", comparison.only_good, write_finding);
  json.add_list("not_compared", comparison.unmatched).end().finish();
}

}  // namespace hwtap::render

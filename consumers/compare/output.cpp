#include <fmt/format.h>

#include "consumers/analysis/output.hpp"
#include "consumers/compare/compare.hpp"
#include "consumers/display/json.hpp"
#include "consumers/display/table.hpp"
#include "consumers/display/units.hpp"
#include "shm/support/text.hpp"

namespace hwtap::compare {
namespace {

using display::json_list;
using display::JsonObject;
using display::readable;

std::string change_text(double good, double bad) {
  if (good <= 0 || bad < 0) return good == 0 ? "from 0" : "";
  return bad >= 2 * good ? readable(bad / good, "") + 'x' : fmt::format("{:+.0f} %", 100 * (bad / good - 1));
}

std::string findings_text(const char* heading, const std::vector<analysis::Finding>& findings) {
  std::string text = findings.empty() ? "" : heading;
  for (const analysis::Finding& one : findings) text += "  - " + printable(one.text) + '\n';
  return text;
}

}  // namespace

std::string comparison_text(const Comparison& comparison, std::size_t most_rows) {
  using Align = display::Table::Align;
  std::string text =
      fmt::format("The good run took {}, and the bad one {} ({}). Counters are compared by their rates.\n",
                  readable(comparison.good_seconds, "seconds"), readable(comparison.bad_seconds, "seconds"),
                  change_text(comparison.good_seconds, comparison.bad_seconds));
  display::Table table({{"#", Align::right},
                        {"DEVICE"},
                        {"METRIC"},
                        {"GOOD", Align::right},
                        {"BAD", Align::right},
                        {"CHANGE", Align::right},
                        {"NOTE"}});
  const std::size_t rows = std::min(most_rows, comparison.differences.size());
  for (std::size_t i = 0; i < rows; ++i) {
    const Difference& one = comparison.differences[i];
    shm::Labels labels = one.metric.labels;
    // The device has a column of its own.
    std::erase_if(labels, [](const shm::Label& label) {
      return label.key == "pci" || label.key == "uuid" || label.key == "vendor";
    });
    table.add({std::to_string(i + 1), analysis::device_of(one.metric),
               shm::full_name(one.metric.name, labels) + (one.reason.empty() ? "" : ' ' + one.reason),
               analysis::level_text(one.metric, one.good), analysis::level_text(one.metric, one.bad),
               change_text(one.good, one.bad), one.estimate ? "estimate" : ""});
  }
  text += rows == 0 ? "\nNo metric differs by much.\n" : '\n' + join(table.lines(), "\n") + '\n';
  if (rows < comparison.differences.size())
    text += fmt::format("... and {} smaller ones, which -n shows\n", comparison.differences.size() - rows);
  text += findings_text("\nFindings in the bad run alone:\n", comparison.only_bad) +
          findings_text("\nFindings in the good run alone:\n", comparison.only_good);
  if (!comparison.unmatched.empty())
    text += fmt::format("\nNot compared: {} metrics that only one run could measure, such as {}.\n",
                        comparison.unmatched.size(), comparison.unmatched[0]);
  return text;
}

std::string comparison_json(const Comparison& comparison) {
  const auto difference = [](const Difference& one) {
    JsonObject object(one.metric);
    if (!one.reason.empty()) object.text("bit", one.reason);
    return object.text("device", analysis::device_of(one.metric))
        .text("unit", one.metric.unit)
        .text("kind", shm::kind_name(one.metric.kind))
        .number("good", one.good)
        .number("bad", one.bad)
        .number("score", one.score)
        .flag("estimate", one.estimate)
        .done();
  };
  return JsonObject()
             .number("good_seconds", comparison.good_seconds)
             .number("bad_seconds", comparison.bad_seconds)
             .raw("differences", json_list(comparison.differences, difference))
             .raw("findings_only_bad", json_list(comparison.only_bad, analysis::finding_json))
             .raw("findings_only_good", json_list(comparison.only_good, analysis::finding_json))
             .raw("not_compared", json_list(comparison.unmatched, display::json_text))
             .done() +
         '\n';
}

}  // namespace hwtap::compare

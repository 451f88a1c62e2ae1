#include <fmt/format.h>

#include "base/text.hpp"
#include "consumers/analysis/output.hpp"
#include "consumers/compare/compare.hpp"
#include "consumers/display/json.hpp"
#include "consumers/display/table.hpp"
#include "consumers/display/units.hpp"

namespace hwtap::compare {
namespace {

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
    const shm::Metric metric = one.metric.unpacked();
    shm::Labels labels = metric.labels;
    // The device has a column of its own.
    std::erase_if(labels, [](const shm::Label& label) {
      return label.key == "pci" || label.key == "uuid" || label.key == "vendor";
    });
    table.add({std::to_string(i + 1), analysis::device_of(metric),
               shm::full_name(metric.name, labels) + (one.reason.empty() ? "" : ' ' + one.reason),
               analysis::level_text(metric, one.good), analysis::level_text(metric, one.bad),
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

void write_comparison_json(const Comparison& comparison, const std::function<void(std::string_view)>& write) {
  const auto difference = [](const Difference& one) {
    const shm::Metric metric = one.metric.unpacked();
    JsonObject object(metric);
    if (!one.reason.empty()) object.text("bit", one.reason);
    return object.text("device", analysis::device_of(metric))
        .text("unit", metric.unit)
        .text("kind", shm::kind_name(metric.kind))
        .number("good", one.good)
        .number("bad", one.bad)
        .number("score", one.score)
        .flag("estimate", one.estimate)
        .done();
  };
  const auto write_list = [&](const char* key, const auto& items, const auto& to_json) {
    write(',' + display::json_text(key) + ":[");
    for (const auto& item : items) write((&item == items.data() ? "\n" : ",\n") + to_json(item));
    write("]");
  };
  write(fmt::format(R"({{"good_seconds":{},"bad_seconds":{})", display::json_number(comparison.good_seconds),
                    display::json_number(comparison.bad_seconds)));
  write_list("differences", comparison.differences, difference);
  write_list("findings_only_bad", comparison.only_bad, analysis::finding_json);
  write_list("findings_only_good", comparison.only_good, analysis::finding_json);
  write_list("not_compared", comparison.unmatched, display::json_text);
  write("}\n");
}

}  // namespace hwtap::compare

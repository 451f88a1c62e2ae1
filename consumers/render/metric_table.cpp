#include "consumers/render/metric_table.hpp"

#include "base/text.hpp"
#include "consumers/render/phrases.hpp"
#include "consumers/render/units.hpp"

namespace hwtap::render {
namespace {

constexpr std::size_t kNarrowestNames = 20;

// Keeps the rows that say the most: each metric's first device before any second, a level that moved before
// one that did not, and a GPU's before the host's.
void keep_most_telling(std::vector<const Figures*>& rows, std::size_t most) {
  std::map<std::string_view, std::size_t> counts;
  std::vector<std::tuple<std::size_t, int, std::size_t>> ranks;
  ranks.reserve(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const shm::Metric& metric = *rows[i]->metric;
    const bool is_steady = metric.kind != shm::Kind::counter && rows[i]->min == rows[i]->max;
    const int rank = metric.device.kind == DeviceKind::gpu ? 0 : is_steady ? 2 : 1;
    ranks.emplace_back(metric.device.kind == DeviceKind::none ? 0 : counts[metric.name]++, rank, i);
  }
  std::ranges::sort(ranks);
  for (std::size_t i = most; i < ranks.size(); ++i) rows[std::get<2>(ranks[i])] = nullptr;
  std::erase(rows, nullptr);
}

}  // namespace

std::string paragraph(const std::string& text, std::string_view indent) {
  return wrapped(printable(text), kSummaryColumns, indent);
}

std::string short_name(const shm::Metric& metric) {
  shm::Labels labels = metric.labels;
  if (metric.device.kind == DeviceKind::gpu || metric.device.kind == DeviceKind::fpga) {
    std::erase_if(labels, [&](const shm::Label& label) {
      return label.key != metric.device.key &&
             (label.key == "pci" || label.key == "uuid" || label.key == "vendor");
    });
  }
  return shm::full_name(metric.name, labels);
}

std::string more_text(std::size_t all, std::size_t shown) {
  return all <= shown ? "" : "  ... and " + std::to_string(all - shown) + " more, which the JSON has\n";
}

std::string variation_text(const Variation& spread) {
  if (spread.count < 2 || spread.mean == 0) return "";
  return readable(std::round(1000 * spread.stddev() / std::abs(spread.mean)) / 10, "percent");
}

std::string fitted_table(const std::vector<Table::Heading>& headings, std::vector<Cells> rows,
                         std::size_t column) {
  if (rows.empty()) return "";
  Table rest(headings);
  for (Cells row : rows) {
    row[column].clear();
    rest.add(std::move(row));
  }
  std::size_t taken = 0;
  for (const std::string& line : rest.lines()) taken = std::max(taken, width_of(line) + 4);
  const std::size_t room = std::max(kSummaryColumns - std::min(taken, kSummaryColumns), kNarrowestNames);
  Table table(headings);
  std::vector<std::string> long_names{""};
  for (Cells& row : rows) {
    std::string& name = long_names.emplace_back();
    for (std::size_t i = 0; i <= column && width_of(row[column]) > room; ++i)
      name += "  " + printable(std::exchange(row[i], " "));
    table.add(std::move(row));
  }
  std::string text;
  for (std::size_t i = 0; const std::string& line : table.lines()) {
    if (const std::string& name = long_names[i++]; !name.empty())
      text += wrapped(name, kSummaryColumns, "    ");
    text += wrapped("  " + line, kSummaryColumns, "    ");
  }
  return text;
}

std::string metrics_table(std::vector<const Figures*> rows, std::size_t most, const Repeats* repeats) {
  const std::size_t all = rows.size();
  if (all > most) keep_most_telling(rows, most);
  const auto cells_of = [&](const Figures* figures) {
    const shm::Metric& metric = *figures->metric;
    Cells cells = figures_cells(*figures);
    cells[0] = short_name(metric);
    const std::string key = repeats == nullptr ? "" : shm::identity(metric.name, metric.labels);
    const bool has_spread = repeats != nullptr && repeats->metrics.contains(key);
    cells.insert(cells.end() - 1, has_spread ? variation_text(repeats->metrics.at(key)) : "");
    return cells;
  };
  return fitted_table({"METRIC", right_aligned("CHANGE OR MEAN"), right_aligned("RATE OR RANGE"),
                       right_aligned("SPREAD"), "NOTE"},
                      mapped(rows, cells_of), 0) +
         more_text(all, most);
}

}  // namespace hwtap::render

#include "consumers/render/report/heat_map.hpp"

#include "base/text.hpp"

namespace hwtap::render {
namespace {

constexpr std::size_t kMostHeatRows = 256;
constexpr std::int64_t kMostHeatColumns = 120;

// Ranks tell their state a few times a second, so narrower columns would claim more than is known.
constexpr std::int64_t kNarrowestColumnNs = 250'000'000;

std::size_t parts_of(std::size_t count, std::size_t each) { return (count + each - 1) / each; }

}  // namespace

void HeatMap::add_node(std::size_t node, const Summary& summary) {
  if (summary.ranks.empty()) return;
  NodeRanks& added = nodes_.emplace_back(NodeRanks{static_cast<std::uint32_t>(node)});
  for (const Rank& rank : summary.ranks) added.ranks.push_back(rank.rank);
  std::ranges::sort(added.ranks);
}

void HeatMap::choose_columns() {
  origin_ns_ = origin_of(recordings_);
  for (const RecordingIndex& index : recordings_)
    length_ns_ = std::max(length_ns_, index.last_ns + (index.wall_offset_ns - origin_ns_));
  column_ns_ = kNarrowestColumnNs;
  while (length_ns_ / column_ns_ >= kMostHeatColumns) column_ns_ *= 2;
  columns_ = parts_of(length_ns_, column_ns_);
}

// The fewest that let the rows fit, with no row across two nodes unless the nodes alone are too many.
std::size_t HeatMap::ranks_in_a_row() const {
  for (std::size_t each = 1;; each *= 2) {
    std::size_t rows = 0;
    for (const NodeRanks& node : nodes_) rows += parts_of(node.ranks.size(), each);
    if (rows <= std::max(kMostHeatRows, nodes_.size())) return each;
  }
}

void HeatMap::fill() {
  if (nodes_.empty()) return;
  choose_columns();
  std::ranges::sort(nodes_, {}, [](const NodeRanks& node) { return node.ranks[0]; });
  const std::size_t nodes_in_row = parts_of(nodes_.size(), kMostHeatRows);
  const std::size_t ranks_in_row = ranks_in_a_row();
  for (std::size_t place = 0; place < nodes_.size(); ++place) {
    const NodeRanks& node = nodes_[place];
    const std::size_t first_row = rows_.size() - (place % nodes_in_row == 0 ? 0 : 1);
    rows_.resize(first_row + parts_of(node.ranks.size(), ranks_in_row));
    for (std::size_t i = 0; i < node.ranks.size(); ++i) {
      Row& row = rows_[first_row + i / ranks_in_row];
      if (row.ranks++ == 0) row.first_node = node.node;
      row.last_node = node.node;
      row.nodes += i % ranks_in_row == 0 ? 1 : 0;
      row.lowest_rank = std::min(row.lowest_rank, node.ranks[i]);
      row.highest_rank = std::max(row.highest_rank, node.ranks[i]);
    }
    read_recording(node, first_row, ranks_in_row);
  }
}

bool HeatMap::has_layer(Layer layer) const {
  return std::ranges::any_of(rows_, [&](const Row& row) { return !row.cells.at(layer).empty(); });
}

bool HeatMap::has_values() const { return has_layer(kOutsideMpi) || has_layer(kResidentBytes); }

// Shares are whole percent, and sizes whole KiB, which is more than a colour can show.
void HeatMap::write_cell(JsonWriter& json, const Row& row, Layer layer, const Cell& cell) {
  const auto whole = [&](double value) {
    return std::llround(std::min(layer == kResidentBytes ? value / 1024 : 100 * value, 1e12));
  };
  if (cell.ranks == 0) {
    json.null();
  } else if (row.ranks == 1) {
    json.value(whole(cell.most));
  } else {
    json.begin_list().value(whole(cell.most)).value(whole(cell.least)).value(cell.most_rank);
    json.value(cell.ranks).end();
  }
}

void HeatMap::write_row(JsonWriter& json, const Row& row) const {
  const auto host_of = [&](std::uint32_t node) { return escaped_name(recordings_[node].start.host); };
  json.begin_object().add("node", row.first_node).add("nodes", row.nodes);
  json.add("host", host_of(row.first_node));
  if (row.nodes > 1) json.add("last_host", host_of(row.last_node));
  json.add("ranks", row.ranks).add("lowest", row.lowest_rank).add("highest", row.highest_rank);
  json.add("begin_us", std::min(row.begin_ns, row.end_ns) / 1000).add("end_us", row.end_ns / 1000);
  json.key("layers").begin_list();
  for (const Layer layer : {kOutsideMpi, kWaitingForCpu, kResidentBytes}) {
    json.begin_list();
    for (const Cell& cell : row.cells.at(layer)) write_cell(json, row, layer, cell);
    json.end();
  }
  json.end().end();
}

std::string HeatMap::json() const {
  return json_text([&](JsonWriter& json) {
    json.begin_object().add("length_us", std::max<std::int64_t>(length_ns_ / 1000, 1));
    json.add("column_us", column_ns_ / 1000).add("nodes", recordings_.size());
    json.add_list("rows", rows_, [&](const Row& row) { write_row(json, row); }).end();
  });
}

}  // namespace hwtap::render

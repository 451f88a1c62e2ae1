// The data of the map of ranks over time, in a bounded size however many the ranks and however long the job.
#pragma once

#include "consumers/model/summary.hpp"
#include "consumers/render/json.hpp"
#include "consumers/stream/files/recording_index.hpp"

namespace hwtap::render {

using namespace stream;

class HeatMap {
 public:
  explicit HeatMap(const std::vector<RecordingIndex>& recordings) : recordings_(recordings) {}

  // Notes which ranks a recording has. Rows are laid out once all are known.
  void add_node(std::size_t node, const Summary& summary);

  // Reads the recordings. Call it once, after the last add_node().
  void fill();

  bool has_ranks() const { return !nodes_.empty(); }
  bool has_values() const;

  // report_heat_map.js says what each member holds.
  std::string json() const;

 private:
  class Reader;

  enum Layer : std::uint8_t { kOutsideMpi, kWaitingForCpu, kResidentBytes, kLayers };

  struct NodeRanks {
    std::uint32_t node;
    std::vector<std::uint32_t> ranks;  // in order
  };

  // The ranks of one row in one interval. It keeps their extremes, since a mean would hide one slow rank.
  struct Cell {
    double most = 0;
    double least = 0;
    std::uint32_t most_rank = 0;
    std::uint32_t ranks = 0;  // that have a value
  };

  // Some ranks of one node, or all those of several nodes.
  struct Row {
    std::uint32_t first_node = 0;
    std::uint32_t last_node = 0;
    std::uint32_t nodes = 0;
    std::uint32_t ranks = 0;
    std::uint32_t lowest_rank = UINT32_MAX;
    std::uint32_t highest_rank = 0;
    std::int64_t begin_ns = INT64_MAX;  // of its values, from the origin
    std::int64_t end_ns = 0;
    std::array<std::vector<Cell>, kLayers> cells;
  };

  void choose_columns();
  std::size_t ranks_in_a_row() const;
  void read_recording(const NodeRanks& node, std::size_t first_row, std::size_t ranks_in_row);
  bool has_layer(Layer layer) const;
  void write_row(JsonWriter& json, const Row& row) const;
  static void write_cell(JsonWriter& json, const Row& row, Layer layer, const Cell& cell);

  const std::vector<RecordingIndex>& recordings_;
  std::vector<NodeRanks> nodes_;
  std::vector<Row> rows_;
  std::int64_t origin_ns_ = 0;
  std::int64_t length_ns_ = 1;
  std::int64_t column_ns_ = 1;
  std::size_t columns_ = 0;
};

}  // namespace hwtap::render

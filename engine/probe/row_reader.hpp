// The parser behind TextTable. It reads rows of a key and some numbers, whose set may change at any time.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/prefetch.hpp"
#include "engine/decode/table_layout_cache.hpp"
#include "engine/probe/probe.hpp"

namespace hwtap::engine {

// What a source makes of a row that it has not seen before. With no fields, the row is passed over.
struct RowPlan {
  std::string group;  // new rows with the same group are declared together
  std::vector<Field> fields;
  MetricSink::Scope scope = MetricSink::Scope::mixed;
  std::optional<std::string> suffix;  // the text after the numbers; if unset, more columns may follow
  std::optional<NumberFormat> format;
};

// Expects each row where it was last time, so that a usual sample looks nothing up.
class RowReader {
 public:
  // How to take a key that appears twice: as the same row read again, or as another row, whose key gains _2.
  enum class Repeats { same, differ };

  // How to take a last line with no newline. A kernel's table that had one before was cut, and may have lost
  // digits. A user's file may be saved either way.
  enum class LastLine { keeps_its_ending, any };

  RowReader(std::size_t most_rows, Repeats repeats, LastLine last_line = LastLine::any)
      : most_rows_(most_rows), repeats_(repeats), last_line_(last_line) {}
  virtual ~RowReader() = default;

  // Writes each row's cells. Any result but ok means that nothing was written.
  Cause read_rows(std::string_view text, MetricSink& sink);

  void warm_rows() const noexcept {
    layout_cache_.warm();
    prefetch_all(runs_);
  }

 protected:
  // Returns the part of a line that names its row. One more character, a colon or a blank, comes before the
  // numbers.
  virtual std::string_view key_of(std::string_view line) const;

  // Says what a new row's numbers are. Returns nothing if the line does not have the shape of a row.
  virtual std::optional<RowPlan> plan_row(const std::string& key, std::string_view numbers) = 0;

  // A number that differs between two devices that have had the same key, or 0 if there is none. When it
  // changes, the row's counters take new baselines.
  virtual std::uint64_t identity_of(const std::string& /*key*/, std::string_view /*lead*/) { return 0; }

  // Called with every key in the table whenever its shape changes, before any row is planned.
  virtual void see_keys(std::span<const std::string_view> /*keys*/) {}

  // A number that stands for all that plan_row() takes from outside the row, such as a link's speed. When it
  // changes, the row is planned again.
  virtual std::uint64_t revision_of(const std::string& /*key*/) { return 0; }

  // Makes the next read ask for each row's revision.
  void check_revisions() noexcept { state_ = Cause::garbled; }

 private:
  struct Row {
    std::string lead;  // the text before the numbers, or the whole of a line that is no row
    bool whole_line = false;
    bool renewed = false;    // its device has been replaced since the last sample
    bool is_repeat = false;  // an earlier row has the same cells
    Cells cells;
    std::optional<std::string> suffix;
    std::optional<NumberFormat> format;
    std::string key;
    std::size_t words = 0;        // how many follow the lead
    std::size_t first_words = 0;  // how many did when the row first held only numbers
    std::uint64_t identity = 0;
    std::uint64_t revision = 0;
  };
  // Neighbouring numbers of the table that go to neighbouring cells.
  struct Run {
    CellRun cells;
    std::size_t unused = 0;  // how many numbers after these have no cell
  };
  struct Line;
  using NewRows = std::vector<std::pair<std::size_t, RowPlan>>;

  // In row_reader.cpp: a sample of a table that has kept its shape.
  bool fill_from_cache(std::string_view text);
  bool fill(std::string_view text) noexcept;
  static bool fill_row(const Row& row, std::string_view numbers, bool is_cut) noexcept;
  static bool is_only_numbers(std::string_view text) noexcept;
  bool is_cut(std::string_view text) const noexcept;
  bool identify(Row& row);

  // In row_layout.cpp: finding the shape.
  void lay_out(std::string_view text, MetricSink& sink);
  std::vector<Line> split(std::string_view& text);
  bool place_row(const Line& line, const Row* known, NewRows& added);
  void declare(NewRows& added, MetricSink& sink);
  void build_layout_cache();
  void remember_departed(const std::vector<Row>& old_rows);

  std::size_t most_rows_;
  Repeats repeats_;
  LastLine last_line_;
  bool expects_newline_ = false;
  Cause state_ = Cause::garbled;
  std::vector<Row> rows_;
  std::map<std::string, std::uint64_t> identities_;  // of rows that have left, to check if they return
  TableLayoutCache layout_cache_;                    // the same rows, in the form that a usual sample reads
  std::vector<Run> runs_;                            // where the cache's numbers go, in file order
};

}  // namespace hwtap::engine

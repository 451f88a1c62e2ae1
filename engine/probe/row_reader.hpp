// Files of rows, each a key and some numbers, whose set of rows may change at any time.
#pragma once

#include "engine/decode/table_layout_cache.hpp"
#include "engine/probe/discovery_context.hpp"

namespace hwtap::engine {

// What a source makes of a row that it has not seen before. With no fields, the row is passed over.
struct RowPlan {
  std::string group;  // new rows with the same group are declared together
  std::vector<Field> fields;
  MetricSink::Scope scope = MetricSink::Scope::mixed;
  std::optional<std::string> suffix;  // all that may follow the numbers; with none, further columns may
  std::optional<NumberFormat> format;
};

// Rows are expected where they were last time, so that a usual sample looks nothing up.
class RowReader {
 public:
  // A repeated key is either the same row read twice, or another row, which then gains _2.
  enum class Repeats { same, differ };

  // A kernel's table that has ended in a newline, and then does not, was cut and may have lost digits. A
  // user's file may be saved either way.
  enum class LastLine { keeps_its_ending, any };

  RowReader(std::size_t most_rows, Repeats repeats, LastLine last_line = LastLine::any)
      : most_rows_(most_rows), repeats_(repeats), last_line_(last_line) {}
  virtual ~RowReader() = default;

  // Anything but ok means that nothing was written.
  Cause read_rows(std::string_view text, MetricSink& sink);

  void warm_rows() const noexcept {
    stencil_.warm();
    prefetch_all(runs_);
  }

 protected:
  // The part of a line that names its row. One more character, a colon or a blank, comes before the numbers.
  virtual std::string_view key_of(std::string_view line) const;

  // Nothing if the line does not have the shape of a row.
  virtual std::optional<RowPlan> plan_row(const std::string& key, std::string_view numbers) = 0;

  // Differs between two devices that have had the same key. 0 is unknown.
  virtual std::uint64_t identity_of(const std::string& /*key*/, std::string_view /*lead*/) { return 0; }

  // Hears of every key in the table whenever its shape changes, before any row is planned.
  virtual void see_keys(std::span<const std::string_view> /*keys*/) {}

  // Stands for all that a row's plan takes from outside the row. When it changes, the row is planned again.
  virtual std::uint64_t revision_of(const std::string& /*key*/) { return 0; }

  // Makes the next read ask for each row's revision.
  void check_revisions() noexcept { state_ = Cause::garbled; }

 private:
  struct Row {
    std::string lead;  // the text before the numbers, or the whole of a line that is no row
    bool whole_line = false;
    bool renewed = false;
    bool is_repeat = false;  // an earlier row has the same cells
    std::vector<Cell> cells;
    std::optional<std::string> suffix;
    std::optional<NumberFormat> format;
    std::string key;
    std::size_t words = 0;        // after the lead
    std::size_t first_words = 0;  // when it first held only numbers
    std::uint64_t identity = 0;
    std::uint64_t revision = 0;
  };
  struct Run {
    Cell first;
    std::uint32_t count;
    std::uint32_t unused = 0;  // numbers after these that have no cell
  };
  struct Line;
  using NewRows = std::vector<std::pair<std::size_t, RowPlan>>;

  // In rows.cpp: a sample of a table that has kept its shape.
  bool fill_through_stencil(std::string_view text);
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
  void cut_stencil();
  void remember_departed(const std::vector<Row>& old_rows);

  std::size_t most_rows_;
  Repeats repeats_;
  LastLine last_line_;
  bool expects_newline_ = false;
  Cause state_ = Cause::garbled;
  std::vector<Row> rows_;
  std::map<std::string, std::uint64_t> identities_;  // of earlier rows, for when they return
  TableLayoutCache stencil_;                         // the same rows again, for the usual sample
  std::vector<Run> runs_;                            // the cells of its holes
};

// A probe for one of the kernel's tables.
class Table : public Probe, protected RowReader {
 public:
  explicit Table(const Path& path, FileRules::Pieces pieces = FileRules::Pieces::pages)
      : RowReader(kMostRows, Repeats::same, LastLine::keeps_its_ending), file_(path, {.pieces = pieces}) {}

  KeptFile* file(std::size_t index) noexcept override { return index == 0 ? &file_ : nullptr; }
  void warm() const noexcept override {
    file_.warm();
    warm_rows();
  }
  void sample(MetricSink& sink) override;

 private:
  static constexpr std::size_t kMostRows = 65536;

  KeptFile file_;
};

// Plans a Table, whose constructor takes the path and the survey, if the machine has its file.
template <class Derived>
void plan_table(DiscoveryContext& context, const std::string& name, const Path& file) {
  for (const Path& path : context.look_in(file.parent_path(), file.filename().c_str())) {
    context.plans.push_back(
        {.name = name, .probe = std::make_unique<Derived>(path, context), .blocking = Blocking::never});
  }
}

// One column of a table with a row for each device.
struct Column {
  const char* name;
  const char* help;
  const char* unit = "";
  double scale = 1;
  std::uint16_t flags = 0;
  Wrap wrap;
  Kind kind = Kind::counter;
};

// How a device stands among the others of its table.
struct Standing {
  bool is_headline = true;
  bool is_repeated = false;
};

RowPlan plan_device(const std::string& source, const std::string& device, std::span<const Column> columns,
                    Standing standing);

}  // namespace hwtap::engine

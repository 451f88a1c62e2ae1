// Files of rows, each a key and some numbers, whose set of rows may change at any time.
#pragma once

#include "engine/decode/stencil.hpp"
#include "engine/sources/survey.hpp"

namespace hwtap::engine {

// What a source makes of a row that it has not seen before. With no fields, the row is passed over.
struct RowPlan {
  std::string group;  // new rows with the same group are declared together
  std::vector<Field> fields;
  Sheet::Scope scope = Sheet::Scope::mixed;
  std::optional<std::string> suffix;  // all that may follow the numbers
  std::optional<NumberFormat> format;
};

// Rows are expected where they were last time, so that a usual sample looks nothing up.
class RowReader {
 public:
  // A repeated key is either the same row read twice, or another row, which then gains _2.
  enum class Repeats { same, differ };

  RowReader(std::size_t most_rows, Repeats repeats) : most_rows_(most_rows), repeats_(repeats) {}
  virtual ~RowReader() = default;

  // Anything but ok means that nothing was written.
  Cause read_rows(std::string_view text, Sheet& sheet);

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

 private:
  struct Row {
    std::string lead;  // the text before the numbers, or the whole of a line that is no row
    bool whole_line = false;
    bool renewed = false;
    std::vector<Cell> cells;
    std::optional<std::string> suffix;
    std::optional<NumberFormat> format;
    std::string key;
    std::uint64_t identity = 0;
  };
  struct Run {
    Cell first;
    std::size_t count;
  };
  using NewRows = std::vector<std::pair<std::size_t, RowPlan>>;

  bool fill_through_stencil(std::string_view text);
  bool fill(std::string_view text) noexcept;
  static void fill_row(Row& row, std::string_view numbers) noexcept;
  void lay_out(std::string_view text, Sheet& sheet);
  void declare(NewRows& added, Sheet& sheet);
  void cut_stencil();
  bool identify(Row& row);
  void remember_departed(const std::vector<Row>& old_rows);

  std::size_t most_rows_;
  Repeats repeats_;
  Cause state_ = Cause::garbled;
  std::vector<Row> rows_;
  std::map<std::string, std::uint64_t> identities_;  // of earlier rows, for when they return
  Stencil stencil_;                                  // the same rows again, for the usual sample
  std::vector<Run> runs_;                            // the cells of its holes
};

// A probe for one of the kernel's tables.
class Table : public Probe, protected RowReader {
 public:
  explicit Table(const Path& path)
      : RowReader(kMostRows, Repeats::same), file_(path, {.pieces = FileRules::Pieces::rows}) {}

  KeptFile* file(std::size_t index) noexcept override { return index == 0 ? &file_ : nullptr; }
  void warm() const noexcept override {
    file_.warm();
    warm_rows();
  }
  void sample(Sheet& sheet) override;

 private:
  static constexpr std::size_t kMostRows = 65536;

  KeptFile file_;
};

// Plans a Table, whose constructor takes the path and the survey, if the machine has its file.
template <class Derived>
void plan_table(Survey& survey, const std::string& name, const Path& file) {
  for (const Path& path : survey.look_in(file.parent_path(), file.filename().c_str())) {
    survey.plans.push_back(
        {.name = name, .probe = std::make_unique<Derived>(path, survey), .blocking = Blocking::never});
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

RowPlan plan_device(const std::string& source, const std::string& device, std::span<const Column> columns,
                    bool headline);

}  // namespace hwtap::engine

// The way to write a source for a text table, such as /proc/meminfo or /proc/net/dev: derive from TextTable,
// and say in plan_row() what each row's numbers are. Rows may come and go at any time.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "engine/probe/discovery_context.hpp"
#include "engine/probe/row_reader.hpp"

namespace hwtap::engine {

class TextTable : public FileProbe, protected RowReader {
 public:
  explicit TextTable(const Path& path, FileRules::Pieces pieces = FileRules::Pieces::pages)
      : FileProbe(path, {.pieces = pieces}),
        RowReader(kMostRows, Repeats::same, LastLine::keeps_its_ending) {}

  void warm() const noexcept override {
    kept_file().warm();
    warm_rows();
  }
  void sample(MetricSink& sink) override;

 private:
  static constexpr std::size_t kMostRows = 65536;
};

// Plans a TextTable for one of procfs's files, if the machine has it. The table's constructor takes the
// file's path and the context.
template <class Table>
void plan_table(DiscoveryContext& context, const std::string& name, const Path& file) {
  for (const Path& path : context.look_in(file.parent_path(), file.filename().c_str())) {
    context.plans.push_back(
        {.name = name, .probe = std::make_unique<Table>(path, context), .blocking = Blocking::never});
  }
}

// One column of a table that has a row for each device.
struct DeviceColumn {
  const char* name;
  const char* help;
  const char* unit = "";
  double scale = 1;
  std::uint16_t flags = 0;
  Wrap wrap;
  Role role = Role::none;
  Kind kind = Kind::counter;
};

// The device that one row of such a table is about.
struct RowDevice {
  DeviceKind kind;
  std::string name;
  bool is_headline = true;   // overviews show its headline columns
  bool is_repeated = false;  // another device counts the same traffic, so totals leave this one out
};

// Plans a group of SOURCE.COLUMN{device=NAME}, with a metric for each column.
RowPlan plan_device_row(const std::string& source, const RowDevice& device,
                        std::span<const DeviceColumn> columns);

}  // namespace hwtap::engine

#include "engine/sources/rows.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "engine/decode/names.hpp"

namespace hwtap::engine {

Cause RowReader::read_rows(std::string_view text, Sheet& sheet) {
  // A device made again between two samples leaves the layout as it was, and only its fall gives it away.
  bool renewed = false;
  if (sheet.held_a_counter()) [[unlikely]] {
    for (Row& row : rows_) renewed |= identify(row);
  }
  if (state_ != Cause::ok || !((!renewed && fill_through_stencil(text)) || fill(text))) {
    // The first try may have written rows that are no longer there.
    sheet.fail(Cell::kUnwritten);
    lay_out(text, sheet);
    if (state_ == Cause::ok) fill(text);
  }
  return state_;
}

std::string_view RowReader::key_of(std::string_view line) const {
  const std::string_view word = take_word(line);
  return word.substr(0, word.find(':'));
}

bool RowReader::fill_through_stencil(std::string_view text) {
  if (!stencil_.match(text)) return false;
  std::span<const std::uint64_t> numbers = stencil_.numbers();
  for (const Run& run : runs_) {
    run.first.set_from_here(numbers.first(run.count));
    numbers = numbers.subspan(run.count);
  }
  return true;
}

bool RowReader::fill(std::string_view text) noexcept {
  for (Row& row : rows_) {
    const std::string_view line = take_line(text);
    if (row.whole_line ? line != row.lead : !line.starts_with(row.lead)) return false;
    if (!row.cells.empty()) fill_row(row, line.substr(row.lead.size()));
  }
  return text.empty();
}

void RowReader::fill_row(Row& row, std::string_view numbers) noexcept {
  bool complete = true;
  for (const Cell& cell : row.cells) {
    const Reading reading = parse_number(take_word(numbers), row.format.value_or(NumberFormat{}));
    cell.set(reading);
    complete = reading.cause != Cause::empty;
  }
  // With a column missing or too many, there is no telling which number is which.
  if (!complete || (row.suffix && trim(numbers) != *row.suffix)) {
    for (const Cell& cell : row.cells) cell.fail(Cause::garbled);
  }
  if (std::exchange(row.renewed, false)) {
    for (const Cell& cell : row.cells) cell.renew();
  }
}

void RowReader::lay_out(std::string_view text, Sheet& sheet) {
  const std::vector<Row> old_rows = std::exchange(rows_, {});
  std::unordered_map<std::string_view, const Row*> by_key;
  for (const Row& row : old_rows) {
    if (!row.whole_line) by_key.emplace(row.key, &row);
  }
  remember_departed(old_rows);
  state_ = Cause::garbled;
  UniqueNames keys;
  NewRows added;
  while (!text.empty() && rows_.size() < most_rows_) {
    const std::string_view line = take_line(text);
    Row& row = rows_.emplace_back(Row{.lead = std::string(line), .whole_line = true});
    const std::string_view key = key_of(line);
    if (key.empty()) continue;
    const auto lead = std::min(static_cast<std::size_t>(key.end() - line.begin()) + 1, line.size());
    const std::string name = repeats_ == Repeats::differ ? keys.next(std::string(key)) : std::string(key);
    const std::string_view numbers = line.substr(lead);
    if (const auto known = by_key.find(name); known != by_key.end()) {
      row = *known->second;
      if (!row.cells.empty()) state_ = Cause::ok;
    } else if (auto plan = plan_row(name, numbers)) {
      row = {.suffix = plan->suffix, .format = plan->format, .key = name};
      if (const auto earlier = identities_.find(name); earlier != identities_.end())
        row.identity = earlier->second;
      added.emplace_back(rows_.size() - 1, std::move(*plan));
    } else {
      continue;
    }
    if (std::string_view rest = numbers; format_of(take_word(rest))) state_ = Cause::ok;
    row.lead = line.substr(0, lead);
    row.whole_line = key.end() == line.end();
  }
  if (!text.empty()) state_ = Cause::too_large;
  // Text with no good row at all is garbage, and its words make no metrics.
  if (state_ != Cause::ok) return rows_.clear();
  declare(added, sheet);
  for (Row& row : rows_) identify(row);
  cut_stencil();
}

bool RowReader::identify(Row& row) {
  const std::uint64_t identity = row.cells.empty() ? 0 : identity_of(row.key, row.lead);
  if (identity == 0) return false;
  row.renewed |= row.identity != 0 && row.identity != identity;
  row.identity = identity;
  return row.renewed;
}

void RowReader::remember_departed(const std::vector<Row>& old_rows) {
  // A forgotten device that returns still has its falls taken for resets, unless they are small.
  constexpr std::size_t kMostDeparted = 4096;
  if (identities_.size() > old_rows.size() + kMostDeparted) identities_.clear();
  for (const Row& row : old_rows) {
    if (row.identity != 0) identities_[row.key] = row.identity;
  }
}

void RowReader::cut_stencil() {
  stencil_ = {};
  runs_.clear();
  // An empty stencil matches nothing.
  if (std::ranges::any_of(
          rows_, [](const Row& row) { return row.format || (row.whole_line && !row.cells.empty()); }))
    return;
  for (const Row& row : rows_) {
    stencil_.add_text(row.lead);
    stencil_.add_numbers(row.cells.size());
    for (const Cell& cell : row.cells) {
      if (runs_.empty() || runs_.back().first + runs_.back().count != cell) runs_.push_back({cell, 0});
      ++runs_.back().count;
    }
    if (!row.whole_line && !row.suffix) stencil_.skip_to_newline();
    stencil_.add_text(row.suffix && !row.suffix->empty() ? ' ' + *row.suffix + '\n' : "\n");
  }
}

void RowReader::declare(NewRows& added, Sheet& sheet) {
  std::map<std::string_view, std::vector<std::size_t>> members;
  for (std::size_t i = 0; i < added.size(); ++i) members[added[i].second.group].push_back(i);
  for (const auto& [position, first] : added) {
    std::vector<Field> fields;
    const std::vector<std::size_t> group = std::exchange(members[first.group], {});
    for (const std::size_t i : group) {
      fields.insert(fields.end(), added[i].second.fields.begin(), added[i].second.fields.end());
    }
    if (fields.empty()) continue;
    const std::vector<Cell> cells = sheet.declare(first.group, fields, first.scope);
    auto next = cells.begin();
    for (const std::size_t i : group) {
      const auto end = next + std::ssize(added[i].second.fields);
      rows_[added[i].first].cells.assign(std::exchange(next, end), end);
    }
  }
}

void Table::sample(Sheet& sheet) {
  const Cause cause = file_.cause() == Cause::ok ? read_rows(file_.text(), sheet) : file_.cause();
  if (cause != Cause::ok) sheet.fail(cause);
}

RowPlan plan_device(const std::string& source, const std::string& device, std::span<const Column> columns,
                    bool headline) {
  RowPlan plan{.group = source + '.' + device, .scope = Sheet::Scope::device};
  for (const Column& column : columns) {
    const auto flags = static_cast<std::uint16_t>(headline ? column.flags : column.flags & ~shm::kHeadline);
    plan.fields.push_back({{.name = source + '.' + column.name,
                            .labels = {{"device", device}},
                            .kind = column.kind,
                            .unit = column.unit,
                            .scale = column.scale,
                            .flags = flags,
                            .help = column.help},
                           column.wrap});
  }
  return plan;
}

}  // namespace hwtap::engine

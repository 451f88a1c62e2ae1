// The part of RowReader that runs when a table changes shape: it finds each row's cells by the row's key.
#include <algorithm>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "engine/probe/row_reader.hpp"

namespace hwtap::engine {

struct RowReader::Line {
  std::string_view text;
  std::string key;  // empty if the line is no row
  std::string_view numbers;
  std::size_t words = 0;
  bool ends_at_key = false;
};

// Takes as many lines as the table may have off the front of `text`.
std::vector<RowReader::Line> RowReader::split(std::string_view& text) {
  const bool cut = is_cut(text);
  std::vector<Line> lines;
  std::vector<std::string_view> keys;
  while (!text.empty() && lines.size() < most_rows_) {
    Line& line = lines.emplace_back(Line{.text = take_line(text)});
    const std::string_view key = key_of(line.text);
    line.ends_at_key = key.end() == line.text.end();
    // A key that was cut short may be another row's.
    if (key.empty() || (cut && text.empty() && line.ends_at_key)) continue;
    line.key = keys.emplace_back(key);
    line.numbers =
        line.text.substr(std::min<std::size_t>(key.end() - line.text.begin() + 1, line.text.size()));
    line.words = count_words(line.numbers);
  }
  // With no earlier text to go by, a last row that is narrower than the one above is the sign of a cut.
  if (const std::size_t count = lines.size(); count > 1 && lines.back().words > 1)
    expects_newline_ |= lines.back().words < lines[count - 2].words;
  see_keys(keys);
  if (repeats_ == Repeats::same) return lines;
  // A repeat's name must not be the key of any other row, even a later one.
  std::unordered_set<std::string> taken;
  for (const std::string_view key : keys) taken.emplace(key);
  std::unordered_map<std::string, int> uses;
  for (Line& line : lines) {
    int& use = uses[line.key];
    if (line.key.empty() || ++use == 1) continue;
    while (!taken.insert(line.key + '_' + std::to_string(use)).second) ++use;
    line.key += '_' + std::to_string(use);
  }
  return lines;
}

// Gives the last of `rows_` the cells that it had, or a plan for new ones. False if the line is no row.
bool RowReader::place_row(const Line& line, const Row* known, NewRows& added) {
  Row& row = rows_.back();
  const std::uint64_t revision = revision_of(line.key);
  const bool revised = known == nullptr || known->revision != revision;
  std::optional<RowPlan> plan;
  if (revised || (!known->cells.empty() && line.words != known->words))
    plan = plan_row(line.key, line.numbers);
  if (known == nullptr && !plan) return false;
  if (known != nullptr) {
    row = *known;
  } else if (const auto earlier = identities_.find(line.key); earlier != identities_.end()) {
    row.identity = earlier->second;
  }
  // A row that was first seen short gains its other columns, or its unit.
  const bool gains_unit = plan && row.suffix == "" && plan->suffix != row.suffix;
  // A row that was too long for a moment goes back to its first width. In any other row that has become
  // narrower, there is no telling which column was lost.
  const bool goes_back = plan && plan->fields.size() < row.cells.size() &&
                         (row.first_words == 0 || row.first_words == line.words);
  if (row.first_words == 0 && is_only_numbers(line.numbers)) row.first_words = line.words;
  if (plan && (revised || gains_unit || goes_back || plan->fields.size() > row.cells.size())) {
    row.cells = {};
    row.suffix = plan->suffix;
    row.format = plan->format;
    row.revision = revision;
    added.emplace_back(rows_.size() - 1, std::move(*plan));
  }
  row.key = line.key;
  return true;
}

void RowReader::lay_out(std::string_view text, MetricSink& sink) {
  const std::vector<Row> old_rows = std::exchange(rows_, {});
  std::unordered_map<std::string_view, const Row*> by_key;
  for (const Row& row : old_rows) {
    if (!row.whole_line) by_key.emplace(row.key, &row);
  }
  remember_departed(old_rows);
  state_ = Cause::garbled;
  const std::vector<Line> lines = split(text);

  // Of the lines that have one key, only the fullest is planned, so that no metric is declared twice.
  std::unordered_map<std::string_view, std::size_t> fullest;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    std::size_t& best = fullest.try_emplace(lines[i].key, i).first->second;
    if (lines[i].words > lines[best].words) best = i;
  }
  NewRows added;
  for (const Line& line : lines) {
    rows_.push_back({.lead = std::string(line.text), .whole_line = true});
    if (line.key.empty() || fullest[line.key] != rows_.size() - 1) continue;
    const auto found = by_key.find(line.key);
    const Row* known = found == by_key.end() ? nullptr : found->second;
    if (!place_row(line, known, added)) continue;
    if (std::string_view rest = line.numbers;
        (known != nullptr && !known->cells.empty()) || format_of(take_word(rest)))
      state_ = Cause::ok;
  }
  if (!text.empty()) state_ = Cause::too_large;
  // Text with no good row at all is garbage, and its words make no metrics.
  if (state_ != Cause::ok) return rows_.clear();
  declare(added, sink);

  std::vector<bool> filled(rows_.size());
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const Line& line = lines[i];
    const std::size_t planned = fullest[line.key];
    if (rows_[planned].key.empty()) continue;
    Row& row = rows_[i];
    if (planned != i) row = rows_[planned];
    row.lead = line.text.substr(0, line.text.size() - line.numbers.size());
    row.whole_line = line.ends_at_key;
    row.words = line.words;
    row.is_repeat = filled[planned];
    filled[planned] = true;
    if (row.is_repeat) row.renewed = false;
    identify(row);
  }
  build_layout_cache();
}

void RowReader::remember_departed(const std::vector<Row>& old_rows) {
  // A forgotten device that returns still has its falls taken for resets, unless they are small.
  constexpr std::size_t kMostDeparted = 4096;
  if (identities_.size() > old_rows.size() + kMostDeparted) identities_.clear();
  for (const Row& row : old_rows) {
    if (row.identity != 0) identities_[row.key] = row.identity;
  }
}

void RowReader::build_layout_cache() {
  layout_cache_ = {};
  runs_.clear();
  const auto is_irregular = [](const Row& row) {
    return row.format || (!row.cells.empty() && (row.is_repeat || row.words < row.cells.size())) ||
           (row.cells.size() > 1 && row.words > TableLayoutCache::kMostNumbers);
  };
  // An empty cache matches no text, so an irregular table always takes the slower way.
  if (std::ranges::any_of(rows_, is_irregular)) return;
  for (const Row& row : rows_) {
    // Columns that have no cell are still counted, so that a change in their number is noticed.
    const bool has_columns = row.cells.size() > 1;
    const std::size_t unused = has_columns && !row.suffix ? row.words - row.cells.size() : 0;
    layout_cache_.add_text(row.lead);
    layout_cache_.add_numbers(row.cells.size() + unused);
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      if (runs_.empty() || runs_.back().unused != 0 || !runs_.back().cells.extend(row.cells, i))
        runs_.push_back({CellRun(row.cells, i)});
    }
    if (unused != 0) runs_.back().unused = unused;
    if (!row.whole_line && !row.suffix && !has_columns) layout_cache_.skip_to_newline();
    layout_cache_.add_text(row.suffix && !row.suffix->empty() ? ' ' + *row.suffix + '\n' : "\n");
  }
}

void RowReader::declare(NewRows& added, MetricSink& sink) {
  std::map<std::string_view, std::vector<std::size_t>> members;
  for (std::size_t i = 0; i < added.size(); ++i) members[added[i].second.group].push_back(i);
  for (const auto& [position, first] : added) {
    std::vector<Field> fields;
    const std::vector<std::size_t> group = std::exchange(members[first.group], {});
    for (const std::size_t i : group) {
      fields.insert(fields.end(), added[i].second.fields.begin(), added[i].second.fields.end());
    }
    if (fields.empty()) continue;
    const Cells cells = sink.declare(first.group, fields, first.scope);
    std::size_t next = 0;
    for (const std::size_t i : group) {
      const std::size_t count = added[i].second.fields.size();
      rows_[added[i].first].cells = cells.slice(next, count);
      next += count;
    }
  }
}

}  // namespace hwtap::engine

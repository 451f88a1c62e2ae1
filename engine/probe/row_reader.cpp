#include "engine/probe/row_reader.hpp"

#include <algorithm>
#include <utility>

#include "engine/decode/table_text.hpp"

namespace hwtap::engine {

Cause RowReader::read_rows(std::string_view text, MetricSink& sink) {
  expects_newline_ |= text.ends_with('\n');
  // A device made again between two samples leaves the layout as it was, and only its fall gives it away.
  bool renewed = false;
  if (sink.held_a_counter()) [[unlikely]] {
    for (Row& row : rows_) renewed |= identify(row);
  }
  if (state_ != Cause::ok || !((!renewed && fill_from_cache(text)) || fill(text))) {
    // The first try may have written rows that are no longer there.
    sink.fail(CellBlock::kUnwritten);
    lay_out(text, sink);
    if (state_ == Cause::ok) fill(text);
  }
  return state_;
}

std::string_view RowReader::key_of(std::string_view line) const {
  const std::string_view word = take_word(line);
  return word.substr(0, word.find(':'));
}

bool RowReader::fill_from_cache(std::string_view text) {
  if (!layout_cache_.match(text)) return false;
  std::span<const std::uint64_t> numbers = layout_cache_.numbers();
  for (const Run& run : runs_) {
    run.cells.set_values(numbers);
    numbers = numbers.subspan(run.cells.size() + run.unused);
  }
  return true;
}

bool RowReader::is_only_numbers(std::string_view text) noexcept {
  return std::ranges::all_of(text, [](char c) { return is_digit(c) || is_blank(c); });
}

bool RowReader::is_cut(std::string_view text) const noexcept {
  return last_line_ == LastLine::keeps_its_ending && expects_newline_ && !text.empty() &&
         !is_blank(text.back());
}

// The slower way to write the cells, a row at a time. False if the table has changed shape.
bool RowReader::fill(std::string_view text) noexcept {
  const bool cut = is_cut(text);
  bool any_renewed = false;
  for (const Row& row : rows_) {
    const std::string_view line = take_line(text);
    if (row.whole_line ? line != row.lead : !line.starts_with(row.lead)) return false;
    if (row.cells.empty()) continue;
    const std::string_view numbers = line.substr(row.lead.size());
    if (!fill_row(row, numbers, cut && text.empty()) && count_words(numbers) != row.words) return false;
    any_renewed |= row.renewed;
  }
  if (!text.empty()) return false;
  if (!any_renewed) return true;
  for (Row& row : rows_) {
    if (std::exchange(row.renewed, false)) row.cells.renew_even_if_failed();
  }
  return true;
}

// True if the row has just the words that its plan expects.
bool RowReader::fill_row(const Row& row, std::string_view numbers, bool is_cut) noexcept {
  if (row.is_repeat) {
    const bool fits =
        row.suffix ? row.words == row.cells.size() + count_words(*row.suffix) : row.words >= row.cells.size();
    if (!repeat_replaces_earlier(numbers, !fits || is_cut)) return false;
  }
  bool complete = true;
  bool any_garbled = false;
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    const Reading reading = parse_number(take_word(numbers), row.format.value_or(NumberFormat{}));
    row.cells.set(i, reading);
    complete = reading.cause != Cause::empty;
    any_garbled |= reading.cause == Cause::garbled;
  }
  if (is_cut && numbers.empty()) row.cells.fail(row.cells.size() - 1, Cause::garbled);
  const std::string_view rest = trim(numbers);
  if (complete && (row.suffix ? rest == *row.suffix : rest.empty())) return true;
  // Later kernels add columns at the end. Anything else there may be the next row, run into this one.
  if (complete && !row.suffix && !any_garbled && (row.cells.size() == 1 || is_only_numbers(rest)))
    return row.cells.size() == 1;
  // With a column missing or too many, there is no telling which number is which.
  row.cells.fail_all(Cause::garbled);
  return false;
}

// Notes which device the row is about now. True if that is another than before.
bool RowReader::identify(Row& row) {
  const std::uint64_t identity = row.cells.empty() || row.is_repeat ? 0 : identity_of(row.key, row.lead);
  if (identity == 0) return false;
  row.renewed |= row.identity != 0 && row.identity != identity;
  row.identity = identity;
  return row.renewed;
}

}  // namespace hwtap::engine

// Copies neighbouring elements of a GPU's table, all of one type, to neighbouring cells. The largest table
// has hundreds of elements, so a sample works a run at a time.
#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/decode/gpu_metrics/meaning.hpp"
#include "engine/probe/cells.hpp"

namespace hwtap::engine::amdgpu {

class ElementRun {
 public:
  // Every width is loaded as eight bytes, so a table must have this many to spare at its end.
  static constexpr std::size_t kPadding = 7;

  // A run of one element, whose metric is at position `field` of the declaration.
  ElementRun(const gpu_metrics::Element& element, const gpu_metrics::Meaning& meaning,
             std::size_t field) noexcept
      : form_{.mask = element.spot.all_ones(),
              .sign = element.is_signed ? element.spot.all_ones() / 2 + 1 : 0,
              .least = meaning.least,
              .range = meaning.most - meaning.least,
              .bytes = element.spot.bytes},
        offset_(element.spot.offset),
        field_(static_cast<std::uint32_t>(field)) {}

  // Gives runs of one element their cells, and merges those that are neighbours both in the table and among
  // the cells. With no cells, the runs serve only for has_value().
  static void join(std::vector<ElementRun>& runs, const Cells& cells) {
    std::vector<ElementRun> joined;
    for (ElementRun& run : runs) {
      if (!joined.empty() && joined.back().is_followed_by(run) &&
          (cells.empty() || joined.back().cells_.extend(cells, run.field_))) {
        ++joined.back().count_;
        continue;
      }
      if (!cells.empty()) run.cells_ = CellRun(cells, run.field_);
      joined.push_back(std::move(run));
    }
    runs = std::move(joined);
  }

  // Whether the firmware has set any of the elements.
  bool has_value(std::string_view table) const noexcept {
    bool any = false;
    for (std::size_t i = 0; i < count_; ++i) any |= form_.read(table, offset_ + i * form_.bytes).ok();
    return any;
  }

  // Fails the cells instead if `cause` is not ok.
  void copy(std::string_view table, Cause cause) const noexcept {
    if (cause != Cause::ok) return cells_.set_each([cause](std::size_t) { return Reading{0, cause}; });
    // Captured by value, or the compiler would load the form again after every store.
    cells_.set_each([table, form = form_, offset = offset_](std::size_t i) {
      return form.read(table, offset + i * form.bytes);
    });
  }

 private:
  // How an element is stored, and which of its raw numbers are values.
  struct Form {
    std::uint64_t mask;
    std::uint64_t sign;  // the sign bit, or 0 if unsigned
    std::uint64_t least;
    std::uint64_t range;
    std::size_t bytes;

    bool operator==(const Form&) const = default;

    Reading read(std::string_view table, std::size_t offset) const noexcept {
      const std::uint64_t raw = load<std::uint64_t>(table, offset) & mask;
      return {(raw ^ sign) - sign, raw - least <= range ? Cause::ok : Cause::unsupported};
    }
  };

  bool is_followed_by(const ElementRun& next) const noexcept {
    return form_ == next.form_ && next.offset_ == offset_ + count_ * form_.bytes;
  }

  Form form_;
  std::size_t offset_;
  std::uint32_t field_;
  std::uint32_t count_ = 1;
  CellRun cells_;
};

}  // namespace hwtap::engine::amdgpu

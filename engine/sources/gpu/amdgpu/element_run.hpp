// From a run of like numbers in a table to as many cells.
#pragma once

#include "engine/decode/gpu_metrics/meaning.hpp"
#include "engine/probe/probe.hpp"

namespace hwtap::engine::amdgpu {

class Wire {
 public:
  // Every width is loaded as eight bytes, so a table must have this many to spare at its end.
  static constexpr std::size_t kPadding = 7;

  Wire(const gpu_metrics::Element& element, const gpu_metrics::Meaning& meaning, std::size_t cell) noexcept
      : form_{.mask = element.spot.all_ones(),
              .sign = element.is_signed ? element.spot.all_ones() / 2 + 1 : 0,
              .least = meaning.least,
              .range = meaning.most - meaning.least,
              .bytes = element.spot.bytes},
        offset_(element.spot.offset),
        cell_(cell) {}

  // Makes one wire of those that follow on from each other, in the table and among the cells if there are
  // any.
  static void join(std::vector<Wire>& wires, std::span<const Cell> cells) {
    std::vector<Wire> joined;
    for (const Wire& wire : wires) {
      Wire* last = joined.empty() ? nullptr : &joined.back();
      if (last != nullptr && last->form_ == wire.form_ &&
          wire.offset_ == last->offset_ + last->count_ * wire.form_.bytes &&
          (cells.empty() || cells[last->cell_] + last->count_ == cells[wire.cell_])) {
        ++last->count_;
      } else {
        joined.push_back(wire);
      }
    }
    wires = std::move(joined);
  }

  bool has_value(std::string_view table) const noexcept {
    bool any = false;
    for (std::size_t i = 0; i < count_; ++i) any |= form_.read(table, offset_ + i * form_.bytes).ok();
    return any;
  }

  // Unless `cause` is ok, that is what the cells get.
  void copy(std::string_view table, Cause cause, std::span<const Cell> cells) const noexcept {
    const Wire own = *this;  // which no store below can change
    const Cell first = cells[cell_];
    if (cause != Cause::ok) {
      for (std::size_t i = 0; i < own.count_; ++i) (first + i).fail(cause);
      return;
    }
    for (std::size_t i = 0; i < own.count_; ++i)
      (first + i).set(own.form_.read(table, own.offset_ + i * own.form_.bytes));
  }

 private:
  struct Form {
    std::uint64_t mask;
    std::uint64_t sign;  // its bit, or 0
    std::uint64_t least;
    std::uint64_t range;
    std::size_t bytes;

    bool operator==(const Form&) const = default;

    Reading read(std::string_view table, std::size_t offset) const noexcept {
      const std::uint64_t raw = load<std::uint64_t>(table, offset) & mask;
      return {(raw ^ sign) - sign, raw - least <= range ? Cause::ok : Cause::unsupported};
    }
  };

  Form form_;
  std::size_t offset_;
  std::size_t cell_;
  std::size_t count_ = 1;
};

}  // namespace hwtap::engine::amdgpu

// The cells of a probe that finds its metrics while it parses. Those found in one sample make one group.
#pragma once

#include "engine/probe/probe.hpp"

namespace hwtap::engine {

class DynamicGroup {
 public:
  using Entry = std::uint32_t;
  static constexpr Entry kNone = UINT32_MAX;

  explicit DynamicGroup(std::string group) : group_(std::move(group)) {}

  // No two entries may be the same metric.
  Entry add(Field field) {
    fields_.push_back(std::move(field));
    waiting_.push_back({0, Cause::gone});
    return static_cast<Entry>(size() - 1);
  }

  std::size_t size() const noexcept { return cells_.size() + waiting_.size(); }

  // A sample begins with this, so that what it does not set has a reason.
  void fail(Cause cause) const noexcept {
    for (const Cell& cell : cells_) cell.fail(cause);
  }

  void set(Entry entry, Reading reading) noexcept {
    if (entry < cells_.size()) return cells_[entry].set(reading);
    waiting_[entry - cells_.size()] = reading;
  }

  // A sample ends with this. A new probe's device may be a new one, so its first readings are baselines.
  void declare_new(MetricSink& sink) {
    if (fields_.empty()) return;
    const std::vector<Cell> added = sink.declare(group_, fields_, MetricSink::Scope::mixed);
    for (std::size_t i = 0; i < added.size(); ++i) added[i].set(waiting_[i]);
    renew(added);
    cells_.insert(cells_.end(), added.begin(), added.end());
    fields_ = {};
    waiting_ = {};
  }

 private:
  std::string group_;
  std::vector<Cell> cells_;
  std::vector<Field> fields_;
  std::vector<Reading> waiting_;
};

// A probe for one file, whose every sample goes through a ledger.
class LedgerFile : public Probe {
 public:
  LedgerFile(std::string group, const std::string& path)
      : ledger_(std::move(group)), file_(path, {.limit_bytes = kMostBytes}) {}

  KeptFile* file(std::size_t index) noexcept override { return index == 0 ? &file_ : nullptr; }

  void sample(MetricSink& sink) override {
    ledger_.fail(file_.cause() == Cause::ok ? Cause::gone : file_.cause());
    // A last line with no end may have lost digits.
    if (file_.cause() == Cause::ok) parse(file_.text().substr(0, file_.text().rfind('\n') + 1));
    ledger_.declare_new(sink);
  }

 protected:
  virtual void parse(std::string_view text) = 0;

  DynamicGroup ledger_;

 private:
  static constexpr std::size_t kMostBytes = std::size_t{64} << 20;

  KeptFile file_;
};

}  // namespace hwtap::engine

// What the probes of an NVIDIA GPU share: finding it, leaving it asleep, and asking only what it can answer.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "engine/probe/discovery_context.hpp"
#include "engine/sources/gpu/portable.hpp"
#include "nvml/library.hpp"

namespace hwtap::engine::nvidia {

// One GPU as discovery found it: only its index, since opening it may hang.
struct Gpu {
  std::shared_ptr<const Nvml> nvml;
  unsigned index;
  std::string group;
  Filter filter;
  Path pci_devices;
};

struct ScopedField {
  nvml::FieldId id;
  std::uint32_t scope = 0;
};

// One of a probe's rows: a value to ask NVML for, and the metric that it becomes.
struct NvmlMetric {
  std::variant<Nvml::Query, ScopedField, nvml::Slowdown> what;
  const char* name;
  const char* unit;
  double scale;
  const char* help;
  Kind kind = Kind::gauge;
  std::uint16_t flags = shm::kNoFlags;
  const char* label_key = nullptr;
  const char* label_value = nullptr;
  double most_per_second = 0;          // for a counter
  std::optional<ValueRange> possible;  // for a gauge, in place of its unit's range
  Role role = Role::none;

  constexpr NvmlMetric with_role(Role meaning) const {
    NvmlMetric row = *this;
    row.role = meaning;
    return row;
  }

  constexpr NvmlMetric rising_at_most(double per_second) const {
    NvmlMetric row = *this;
    row.most_per_second = per_second;
    return row;
  }

  constexpr NvmlMetric within(double least, double most) const {
    NvmlMetric row = *this;
    row.possible = ValueRange{least, most};
    return row;
  }
};

class GpuProbe : public Probe {
 public:
  GpuProbe(Gpu gpu, std::span<const NvmlMetric> rows);

  void sample(MetricSink& sink) final;
  std::string problem() const final { return problem_; }

 protected:
  // Called after the first readings, to adjust the rows' fields and append any others.
  virtual void amend(std::vector<Field>& fields, const GpuIdentity& identity) = 0;

  // Called at the end of each sample, to write the cells that amend() added. `cells` begins with the rows'
  // own, which have been set.
  virtual void finish(const Cells& cells) = 0;

  Reading reading(std::size_t row) const noexcept { return readings_[row]; }
  std::int64_t began_ns() const noexcept { return began_ns_; }  // no reading of this sample is older
  Reading ask(Nvml::Query query) const noexcept;
  Path pci_device() const { return gpu_.pci_devices / identity_.pci; }
  std::span<const Nvml::FieldValue> field_values() const noexcept { return values_; }

 private:
  bool attach();
  bool asleep();
  Cause read_rows();
  void declare(MetricSink& sink);

  Gpu gpu_;
  std::span<const NvmlMetric> rows_;
  std::vector<std::optional<ScopedField>> fields_;  // each row's field in this driver, if it is one
  std::vector<Reading> readings_;
  std::vector<Nvml::FieldValue> values_;
  Nvml::Device device_ = nullptr;
  bool attached_ = false;
  GpuIdentity identity_;
  std::optional<KeptFile> power_state_;
  Cells cells_;
  bool follows_ = false;  // the last sample was whole, so this one's counters go on from it
  Cause failure_ = Cause::gone;
  std::int64_t began_ns_ = 0;
  std::int64_t retry_ns_ = 0;
  std::string problem_;
};

}  // namespace hwtap::engine::nvidia

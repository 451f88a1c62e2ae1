// What the probes of an NVIDIA GPU share: finding it, leaving it asleep, and asking only what it can answer.
#pragma once

#include <variant>

#include "engine/access/nvml.hpp"
#include "engine/sources/gpu.hpp"
#include "engine/sources/survey.hpp"

namespace hwtap::engine::nvidia {

struct Gpu {
  std::shared_ptr<const Nvml> nvml;
  unsigned index;
  std::string group;
  Filter filter;
  Path pci_devices;
};

struct FieldId {
  std::uint32_t id;
  std::uint32_t scope = 0;
};

struct Row {
  std::variant<Nvml::Query, FieldId> what;
  const char* name;
  const char* unit;
  double scale;
  const char* help;
  Kind kind = Kind::gauge;
  std::uint16_t flags = shm::kNoFlags;
  const char* label_key = nullptr;
  const char* label_value = nullptr;
};

class GpuProbe : public Probe {
 public:
  GpuProbe(Gpu gpu, std::span<const Row> rows) : gpu_(std::move(gpu)), rows_(rows), readings_(rows.size()) {}

  void sample(Sheet& sheet) final;
  std::string problem() const final { return problem_; }

 protected:
  // After the first readings: adjusts the rows' fields, and appends any others.
  virtual void amend(std::vector<Field>& fields, const GpuIdentity& identity) = 0;

  // The rows' own cells have been set. These are they, then those that amend() added.
  virtual void finish(std::span<const Cell> cells) = 0;

  Reading reading(std::size_t row) const noexcept { return readings_[row]; }
  Reading ask(Nvml::Query query) const noexcept;
  std::span<const Nvml::FieldValue> field_values() const noexcept { return values_; }

 private:
  bool attach();
  bool asleep();
  Cause read_rows();
  void declare(Sheet& sheet);

  Gpu gpu_;
  std::span<const Row> rows_;
  std::vector<Reading> readings_;
  std::vector<Nvml::FieldValue> values_;
  Nvml::Device device_ = nullptr;
  bool attached_ = false;
  GpuIdentity identity_;
  std::optional<KeptFile> power_state_;
  std::vector<Cell> cells_;
  bool follows_ = false;
  Cause failure_ = Cause::gone;
  std::int64_t retry_ns_ = 0;
  std::string problem_;
};

}  // namespace hwtap::engine::nvidia

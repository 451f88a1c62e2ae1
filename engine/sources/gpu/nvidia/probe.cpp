#include "engine/sources/gpu/nvidia/probe.hpp"

#include <utility>

#include "shm/clock.hpp"

namespace hwtap::engine::nvidia {
namespace {

using Status = Nvml::Status;

constexpr std::int64_t kRetryPauseNs = 250'000'000;

}  // namespace

GpuIdentity identity_of(unsigned index, const Nvml::About& about) {
  const std::string number = std::to_string(index);
  // Under WSL there may be no address, and consumers tell GPUs apart by this label.
  return {"nvidia", number, about.pci.empty() ? "nvidia" + number : about.pci, about.uuid, about.name};
}

GpuProbe::GpuProbe(Gpu gpu, std::span<const NvmlMetric> rows)
    : gpu_(std::move(gpu)), rows_(rows, gpu_.driver) {}

// Opens the GPU. This is done in a sample and not in discovery, where one GPU's hang would hide the others.
bool GpuProbe::attach() {
  Nvml::About about;
  const Status status = nvml_->open(gpu_.index, device_, about);
  if (status != Status::ok) {
    problem_ = "NVML cannot open GPU " + std::to_string(gpu_.index) + ": " + nvml_->explain(status);
    failure_ = status == Status::reset_required ? Cause::resetting : Cause::gone;
    return false;
  }
  const GpuIdentity found = identity_of(gpu_.index, about);
  if (found.pci != identity_.pci || found.uuid != identity_.uuid) cells_ = {};
  identity_ = found;
  if (!gpu_.filter.wants({found.number, found.pci, found.uuid})) {
    problem_.clear();
    retry_ns_ = INT64_MAX;
    return false;
  }
  problem_.clear();
  power_state_.emplace(pci_device() / "power/runtime_status");
  if (!present(power_state_->path())) power_state_.reset();
  // A GPU that has been away may support other calls now.
  rows_.reset(std::exchange(gpu_.unsupported, {}));
  return true;
}

bool GpuProbe::asleep() {
  if (power_state_) power_state_->read(began_ns_);
  return power_state_ && is_asleep(power_state_->text());
}

// Returns why the GPU cannot be asked now, or Cause::ok.
Cause GpuProbe::prepare() {
  if (!nvml_) return Cause::gone;
  if (asleep()) return Cause::asleep;
  if (!attached_ && began_ns_ >= retry_ns_) {
    retry_ns_ = began_ns_ + kRetryPauseNs;
    attached_ = attach();
  }
  return attached_ ? Cause::ok : failure_;
}

void GpuProbe::declare(MetricSink& sink) {
  std::vector<Field> fields;
  for (const NvmlMetric& row : rows_.rows()) {
    fields.push_back({{.name = std::string("nvidia.") + row.name,
                       .labels = identity_.labels(),
                       .kind = row.kind,
                       .unit = row.unit,
                       .scale = row.scale,
                       .flags = row.flags,
                       .help = row.help,
                       .role = row.role,
                       .device = GpuIdentity::device()},
                      Wrap{}.at_most(row.most_per_second),
                      row.possible ? row.possible : possible_on_accelerator(row.unit)});
    if (row.label_key != nullptr) fields.back().metric.labels.push_back({row.label_key, row.label_value});
  }
  amend(fields, identity_);
  cells_ = sink.declare(gpu_.group, fields, MetricSink::Scope::device);
}

void GpuProbe::withhold(Cause cause) noexcept {
  for (std::size_t i = 0; i < rows_.rows().size(); ++i)
    cells_.fail(i, reading(i).cause == Cause::unsupported ? Cause::unsupported : cause);
  next_follows_ = false;
}

void GpuProbe::take_sample(MetricSink& sink) {
  follows_ = std::exchange(next_follows_, false);
  if (const Cause cause = prepare(); cause != Cause::ok) return sink.fail(cause);
  if (const Cause cause = cells_.empty() ? Cause::ok : reason_to_skip(); cause != Cause::ok)
    return withhold(cause);
  const Cause cause = read(rows_);
  if (cells_.empty()) declare(sink);
  if (cause != Cause::ok) {
    failure_ = cause;
    attached_ = false;
    return sink.fail(cause);
  }
  next_follows_ = true;
  for (std::size_t i = 0; i < rows_.rows().size(); ++i) cells_.set(i, reading(i));
  finish(cells_);
  if (!follows_) cells_.renew();
}

void GpuProbe::sample(MetricSink& sink) {
  began_ns_ = monotonic_ns();
  nvml_ = gpu_.nvml.lock();
  take_sample(sink);
  nvml_.reset();
}

}  // namespace hwtap::engine::nvidia

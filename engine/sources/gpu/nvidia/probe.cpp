#include "engine/sources/gpu/nvidia/probe.hpp"

#include <algorithm>
#include <utility>

#include "shm/clock.hpp"

namespace hwtap::engine::nvidia {
namespace {

using Status = Nvml::Status;

constexpr std::int64_t kRetryPauseNs = 250'000'000;

Cause cause_of(Status status) noexcept {
  switch (status) {
    case Status::ok:
      return Cause::ok;
    case Status::not_supported:
    case Status::function_not_found:
    case Status::deprecated:
      return Cause::unsupported;
    case Status::no_permission:
      return Cause::denied;
    case Status::uninitialized:
    case Status::driver_not_loaded:
    case Status::version_mismatch:
    case Status::lost:
      return Cause::gone;
    case Status::reset_required:
      return Cause::resetting;
    default:
      return Cause::failed;
  }
}

Reading reading_of(Status status, std::uint64_t value) noexcept {
  if (status != Status::ok) return {0, cause_of(status)};
  return value == UINT64_MAX ? Reading{0, Cause::out_of_range} : Reading{value};
}

// Refuses junk in bits and in counters. The engine holds a gauge to its range, but has no range for bits, or
// for the first reading of a counter.
Reading unless_junk(Reading reading, Kind kind) noexcept {
  const bool junk =
      kind == Kind::bits ? reading.raw >= UINT32_MAX : kind == Kind::counter && reading.raw > INT64_MAX;
  return junk ? Reading{0, Cause::impossible} : reading;
}

bool ends_the_sample(Cause cause) noexcept { return cause == Cause::gone || cause == Cause::resetting; }

std::optional<ScopedField> field_of(const NvmlMetric& row, nvml::DriverVersion driver) {
  if (const auto* field = std::get_if<ScopedField>(&row.what)) return *field;
  const auto* slowdown = std::get_if<nvml::Slowdown>(&row.what);
  const auto id = slowdown == nullptr ? std::nullopt : nvml::field_of(*slowdown, driver);
  return id ? std::optional(ScopedField{*id}) : std::nullopt;
}

}  // namespace

GpuProbe::GpuProbe(Gpu gpu, std::span<const NvmlMetric> rows)
    : gpu_(std::move(gpu)), rows_(rows), readings_(rows.size()) {
  for (const NvmlMetric& row : rows_) fields_.push_back(field_of(row, gpu_.nvml->driver()));
}

Reading GpuProbe::ask(Nvml::Query query) const noexcept {
  std::uint64_t value = 0;
  const Status status = gpu_.nvml->read(device_, query, value);
  return reading_of(status, value);
}

// Opens the GPU. This is done in a sample and not in discovery, where one GPU's hang would hide the others.
bool GpuProbe::attach() {
  Nvml::About about;
  const Status status = gpu_.nvml->open(gpu_.index, device_, about);
  if (status != Status::ok) {
    problem_ = "NVML cannot open GPU " + std::to_string(gpu_.index) + ": " + gpu_.nvml->explain(status);
    failure_ = status == Status::reset_required ? Cause::resetting : Cause::gone;
    return false;
  }
  // Under WSL there may be no address, and consumers tell GPUs apart by this label.
  if (about.pci.empty()) about.pci = "nvidia" + std::to_string(gpu_.index);
  const GpuIdentity found{"nvidia", std::to_string(gpu_.index), about.pci, about.uuid, about.name};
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
  std::ranges::fill(readings_, Reading{});
  return true;
}

bool GpuProbe::asleep() {
  if (power_state_) power_state_->read(began_ns_);
  return power_state_ && is_asleep(power_state_->text());
}

// A call that is not supported may be slow to say so, and is not made again.
Cause GpuProbe::read_rows() {
  const auto is_asked = [&](std::size_t row) { return readings_[row].cause != Cause::unsupported; };
  values_.clear();
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (!is_asked(i)) continue;
    if (const std::optional<ScopedField>& field = fields_[i]) {
      values_.push_back({field->id, field->scope});
      continue;
    }
    const auto* query = std::get_if<Nvml::Query>(&rows_[i].what);
    readings_[i] =
        query == nullptr ? Reading{0, Cause::unsupported} : unless_junk(ask(*query), rows_[i].kind);
    if (ends_the_sample(readings_[i].cause)) return readings_[i].cause;
  }
  gpu_.nvml->read(device_, values_);
  auto value = values_.begin();
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (!fields_[i] || !is_asked(i)) continue;
    // A driver answers invalid_argument for a field that is newer than itself.
    const Status status = value->status == Status::invalid_argument ? Status::not_supported : value->status;
    readings_[i] = unless_junk(reading_of(status, number_in(*value++)), rows_[i].kind);
    if (ends_the_sample(readings_[i].cause)) return readings_[i].cause;
  }
  return Cause::ok;
}

void GpuProbe::declare(MetricSink& sink) {
  std::vector<Field> fields;
  for (const NvmlMetric& row : rows_) {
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

void GpuProbe::sample(MetricSink& sink) {
  began_ns_ = monotonic_ns();
  Cause cause = asleep() ? Cause::asleep : Cause::ok;
  if (cause == Cause::ok && !attached_) {
    if (began_ns_ >= retry_ns_) {
      retry_ns_ = began_ns_ + kRetryPauseNs;
      attached_ = attach();
    }
    if (!attached_) cause = failure_;
  }
  if (cause == Cause::ok) {
    cause = read_rows();
    if (cause != Cause::ok) {
      failure_ = cause;
      attached_ = false;
    }
    if (cells_.empty()) declare(sink);
  }
  if (cause != Cause::ok) {
    follows_ = false;
    return sink.fail(cause);
  }
  for (std::size_t i = 0; i < rows_.size(); ++i) cells_.set(i, readings_[i]);
  finish(cells_);
  if (!std::exchange(follows_, true)) cells_.renew();
}

}  // namespace hwtap::engine::nvidia

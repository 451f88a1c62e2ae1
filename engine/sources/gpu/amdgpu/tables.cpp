#include "engine/sources/gpu/amdgpu/tables.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "shm/clock.hpp"

namespace hwtap::engine::amdgpu {
namespace {

using gpu_metrics::File;

// Firmware has something new every few milliseconds.
constexpr std::int64_t kFrozenAfterNs = 2'000'000'000;

std::string xcp_of(const shm::Metric& metric) { return std::string(shm::label_of(metric, "xcp")); }

std::optional<std::uint32_t> place_of(const std::vector<Field>& fields, std::string_view name,
                                      const std::string& xcp) {
  const auto found = std::ranges::find_if(
      fields, [&](const Field& field) { return field.metric.name == name && xcp_of(field.metric) == xcp; });
  return found == fields.end() ? std::nullopt
                               : std::optional(static_cast<std::uint32_t>(found - fields.begin()));
}

// Narrows the raw numbers that count as values. The field's range would act too late: junk from one die must
// stay out of the mean of all dies.
void rule_out_junk(gpu_metrics::Meaning& meaning) {
  const shm::Metric& metric = meaning.metric;
  if (metric.kind != Kind::gauge || (metric.flags & shm::kSigned) != 0) return;
  if (const std::optional<ValueRange> range = possible_on_accelerator(metric.unit))
    meaning.most = std::min<std::uint64_t>(meaning.most, std::llround(range->most / metric.scale));
}

Field table_field(gpu_metrics::Meaning meaning) {
  meaning.metric.device = GpuIdentity::device();
  const shm::Metric& metric = meaning.metric;
  const Wrap wrap = (meaning.wraps_at_32 ? kMayWrap32 : Wrap{})
                        .at_most(metric.unit == "joules" ? kMostAcceleratorWatts : meaning.most_per_second);
  auto possible = metric.kind == Kind::gauge ? possible_on_accelerator(metric.unit) : std::nullopt;
  // After rule_out_junk(), the element's run lets nothing impossible through, so the engine need not look
  // again.
  if (possible && (metric.flags & shm::kSigned) == 0) possible = ValueRange();
  return {std::move(meaning.metric), wrap, possible};
}

}  // namespace

Tables::Tables(Card card) : card_(std::move(card)), files_{TableFile{File::device}} {
  for (const auto& [xcp, path] : card_.partition_tables) files_.push_back({File::partition, xcp});
}

void Tables::declare(MetricSink& sink) {
  std::vector<Field> fields;
  std::vector<std::size_t> per_tick;
  std::set<std::string> seen;
  for (TableFile& file : files_) {
    file.declared.clear();
    file.never_set.clear();
    file.stand_in.reset();
    if (file.padded.empty() && is_damage(file.cause)) {
      shm::Metric metric{.name = "amdgpu.gfx_busy_inst",
                         .labels = card_.identity.labels(),
                         .unit = "percent",
                         .help = "Share of time that a compute die is busy",
                         .device = GpuIdentity::device()};
      metric.labels.insert(metric.labels.end(),
                           {{"xcp", std::to_string(file.xcp.value_or(0))}, {"index", "0"}});
      if (seen.insert(shm::full_name(metric)).second) {
        file.stand_in = fields.size();
        fields.push_back({std::move(metric)});
      }
    }
    for (const gpu_metrics::Element& element : file.declared_shape.elements()) {
      gpu_metrics::Meaning meaning = meaning_of(element, file.declared_shape.revision(), card_.chip);
      shm::Labels& labels = meaning.metric.labels = card_.identity.labels();
      if (const auto xcp = file.xcp ? file.xcp : element.xcp) labels.push_back({"xcp", std::to_string(*xcp)});
      if (element.index) labels.push_back({"index", std::to_string(*element.index)});
      const std::string identity = shm::full_name(meaning.metric);
      // A partition's own table repeats its slot in the device's.
      if (seen.contains(identity)) continue;
      rule_out_junk(meaning);
      const ElementRun run(element, meaning, fields.size());
      if (run.has_value(file.padded)) ever_set_.insert(identity);
      if (!ever_set_.contains(identity)) {
        file.never_set.push_back(run);
        continue;
      }
      seen.insert(identity);
      file.declared.push_back(run);
      if (meaning.per_tick) per_tick.push_back(fields.size());
      fields.push_back(table_field(std::move(meaning)));
    }
  }
  add_divisors(fields, per_tick);
  timestamp_ = place_of(fields, "amdgpu.firmware_timestamp", "").value_or(kUndeclared);
  portable_.emplace(card_, revision(), fields);
  cells_ = sink.declare(card_.group(), fields, MetricSink::Scope::device);
  for (TableFile& file : files_) {
    ElementRun::join(file.declared, cells_);
    ElementRun::join(file.never_set, {});
  }
}

// Makes the count of ticks the divisor of each metric that is summed over ticks.
void Tables::add_divisors(std::vector<Field>& fields, const std::vector<std::size_t>& per_tick) {
  constexpr std::string_view kTicks = "amdgpu.accumulation_counter";
  std::optional<std::uint32_t> ticks = place_of(fields, kTicks, "");
  clock_ = kUndeclared;
  auto clock = place_of(fields, "amdgpu.firmware_timestamp", "");
  clock_in_tick_ = clock ? 100'000 : 1'000'000;
  if (!clock) clock = place_of(fields, "amdgpu.system_clock_counter", "");
  if (!ticks && clock && !per_tick.empty()) {
    clock_ = *clock;
    ticks = elapsed_ = static_cast<std::uint32_t>(fields.size());
    fields.push_back({{.name = "amdgpu.elapsed_ticks",
                       .labels = card_.identity.labels(),
                       .kind = Kind::counter,
                       .help = "Milliseconds by the table's clock, which stand in for the firmware's ticks",
                       .device = GpuIdentity::device()},
                      Wrap{}.at_most(gpu_metrics::kMostTicksPerSecond)});
  }
  for (const std::size_t place : per_tick) {
    const auto own = place_of(fields, kTicks, xcp_of(fields[place].metric));
    fields[place].metric.divisor = own.value_or(ticks.value_or(shm::kNoDivisor));
  }
}

// Whether the firmware has stopped updating the table. A timestamp that has never moved proves nothing, since
// this chip may not keep one.
bool Tables::is_frozen() noexcept {
  if (!card_.live || timestamp_ == kUndeclared || !cells_.reading(timestamp_).ok()) return false;
  const Reading before = std::exchange(last_timestamp_, cells_.reading(timestamp_));
  if (before.ok() && before != last_timestamp_) moved_ns_ = shm::coarse_ns();
  return moved_ns_ != 0 && shm::coarse_ns() - moved_ns_ > kFrozenAfterNs;
}

// Takes in one file's new content. True if there is something new to declare.
bool Tables::take(TableFile& file, const Content& content) {
  const bool reshaped = content.cause == Cause::ok && !file.declared_shape.fits(content.bytes);
  if (reshaped) file.latest = gpu_metrics::Shape(file.kind, content.bytes);
  const Cause before = std::exchange(file.cause, reshaped ? file.latest.cause() : content.cause);
  if (file.cause != Cause::ok) return file.cause != before && file.padded.empty();
  file.padded.assign(content.bytes).append(ElementRun::kPadding, '\0');
  if (reshaped) {
    file.declared_shape = file.latest;
    forget();  // the GPU may have been partitioned anew
  }
  const std::string_view table = file.padded;
  return reshaped ||
         std::ranges::any_of(file.never_set, [&](const ElementRun& run) { return run.has_value(table); });
}

Cause Tables::publish(std::span<const Content> contents, MetricSink& sink) {
  bool has_news = false;
  for (std::size_t i = 0; i < files_.size(); ++i) {
    has_news |= take(files_[i], contents[i]);
    if (files_.front().cause != Cause::ok) return files_.front().cause;
  }
  if (has_news || !follows_) declare(sink);
  for (const TableFile& file : files_) {
    for (const ElementRun& run : file.declared) run.copy(file.padded, file.cause);
    if (file.stand_in) cells_.fail(*file.stand_in, file.cause);
  }
  if (clock_ != kUndeclared) {
    const Reading clock = cells_.reading(clock_);
    cells_.set(elapsed_, {clock.raw / clock_in_tick_, clock.cause});
  }
  portable_->fill(cells_);
  if (is_frozen()) return Cause::frozen;
  if (!std::exchange(follows_, true)) cells_.renew();
  return Cause::ok;
}

}  // namespace hwtap::engine::amdgpu

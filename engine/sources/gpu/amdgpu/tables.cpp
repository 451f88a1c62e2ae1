#include "engine/sources/gpu/amdgpu/tables.hpp"

#include <algorithm>
#include <cmath>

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

// Here and not by the field's range, so that junk from one die stays out of the mean of all.
void rule_out_junk(gpu_metrics::Meaning& meaning) {
  const shm::Metric& metric = meaning.metric;
  if (metric.kind != Kind::gauge || (metric.flags & shm::kSigned) != 0) return;
  if (const std::optional<ValueRange> range = possible_on_accelerator(metric.unit))
    meaning.most = std::min<std::uint64_t>(meaning.most, std::llround(range->most / metric.scale));
}

Field table_field(gpu_metrics::Meaning meaning) {
  const shm::Metric& metric = meaning.metric;
  const Wrap wrap = (meaning.wraps_at_32 ? kMayWrap32 : Wrap{})
                        .at_most(metric.unit == "joules" ? kMostAcceleratorWatts : meaning.most_per_second);
  auto possible = metric.kind == Kind::gauge ? possible_on_accelerator(metric.unit) : std::nullopt;
  // After rule_out_junk(), its run lets nothing else through, so the engine need not look again.
  if (possible && (metric.flags & shm::kSigned) == 0) possible = ValueRange();
  return {std::move(meaning.metric), wrap, possible};
}

}  // namespace

Tables::Tables(Card card) : card_(std::move(card)), parts_{Part{File::device}} {
  for (const auto& [xcp, path] : card_.partition_tables) parts_.push_back({File::partition, xcp});
}

void Tables::declare(MetricSink& sink) {
  std::vector<Field> fields;
  std::vector<std::size_t> per_tick;
  std::set<std::string> seen;
  for (Part& part : parts_) {
    part.declared.clear();
    part.never_set.clear();
    part.stand_in.reset();
    if (part.padded.empty() && is_damage(part.cause)) {
      shm::Metric metric{.name = "amdgpu.gfx_busy_inst",
                         .labels = card_.identity.labels(),
                         .unit = "percent",
                         .help = "Share of time that a compute die is busy"};
      metric.labels.insert(metric.labels.end(),
                           {{"xcp", std::to_string(part.xcp.value_or(0))}, {"index", "0"}});
      if (seen.insert(shm::full_name(metric)).second) {
        part.stand_in = fields.size();
        fields.push_back({std::move(metric)});
      }
    }
    for (const gpu_metrics::Element& element : part.declared_shape.elements()) {
      gpu_metrics::Meaning meaning = meaning_of(element, part.declared_shape.revision(), card_.chip);
      shm::Labels& labels = meaning.metric.labels = card_.identity.labels();
      if (const auto xcp = part.xcp ? part.xcp : element.xcp) labels.push_back({"xcp", std::to_string(*xcp)});
      if (element.index) labels.push_back({"index", std::to_string(*element.index)});
      const std::string identity = shm::full_name(meaning.metric);
      // A partition's own table repeats its slot in the device's.
      if (seen.contains(identity)) continue;
      rule_out_junk(meaning);
      const ElementRun run(element, meaning, fields.size());
      if (run.has_value(part.padded)) known_.insert(identity);
      if (!known_.contains(identity)) {
        part.never_set.push_back(run);
        continue;
      }
      seen.insert(identity);
      part.declared.push_back(run);
      if (meaning.per_tick) per_tick.push_back(fields.size());
      fields.push_back(table_field(std::move(meaning)));
    }
  }
  add_divisors(fields, per_tick);
  timestamp_ = place_of(fields, "amdgpu.firmware_timestamp", "").value_or(kUndeclared);
  portable_.emplace(card_, revision(), fields);
  cells_ = sink.declare(card_.group(), fields, MetricSink::Scope::device);
  for (Part& part : parts_) {
    ElementRun::join(part.declared, cells_);
    ElementRun::join(part.never_set, {});
  }
}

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
                       .help = "Milliseconds by the table's clock, which stand in for the firmware's ticks"},
                      Wrap{}.at_most(gpu_metrics::kMostTicksPerSecond)});
  }
  for (const std::size_t place : per_tick) {
    const auto own = place_of(fields, kTicks, xcp_of(fields[place].metric));
    fields[place].metric.divisor = own.value_or(ticks.value_or(shm::kNoDivisor));
  }
}

// A timestamp that has never moved may be one that this chip does not keep.
bool Tables::is_frozen() noexcept {
  if (!card_.live || timestamp_ == kUndeclared || !cells_.reading(timestamp_).ok()) return false;
  const Reading before = std::exchange(last_timestamp_, cells_.reading(timestamp_));
  if (before.ok() && before != last_timestamp_) moved_ns_ = shm::coarse_ns();
  return moved_ns_ != 0 && shm::coarse_ns() - moved_ns_ > kFrozenAfterNs;
}

// True if there is something new to declare.
bool Tables::take(Part& part, const Content& content) {
  const bool reshaped = content.cause == Cause::ok && !part.declared_shape.fits(content.bytes);
  if (reshaped) part.latest = gpu_metrics::Shape(part.file, content.bytes);
  const Cause before = std::exchange(part.cause, reshaped ? part.latest.cause() : content.cause);
  if (part.cause != Cause::ok) return part.cause != before && part.padded.empty();
  part.padded.assign(content.bytes).append(ElementRun::kPadding, '\0');
  if (reshaped) {
    part.declared_shape = part.latest;
    forget();  // it may have been partitioned anew
  }
  const std::string_view table = part.padded;
  return reshaped ||
         std::ranges::any_of(part.never_set, [&](const ElementRun& run) { return run.has_value(table); });
}

Cause Tables::publish(std::span<const Content> contents, MetricSink& sink) {
  bool has_news = false;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    has_news |= take(parts_[i], contents[i]);
    if (parts_.front().cause != Cause::ok) return parts_.front().cause;
  }
  if (has_news || !follows_) declare(sink);
  for (const Part& part : parts_) {
    for (const ElementRun& run : part.declared) run.copy(part.padded, part.cause);
    if (part.stand_in) cells_.fail(*part.stand_in, part.cause);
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

#include "engine/sources/amdgpu/tables.hpp"

#include <algorithm>

#include "shm/clock.hpp"

namespace hwtap::engine::amdgpu {
namespace {

using gpu_metrics::File;

// Firmware has something new every few milliseconds.
constexpr std::int64_t kFrozenAfterNs = 2'000'000'000;

std::string xcp_of(const shm::Metric& metric) {
  const auto label = std::ranges::find(metric.labels, "xcp", &shm::Label::key);
  return label == metric.labels.end() ? "" : label->value;
}

std::optional<std::uint32_t> place_of(const std::vector<Field>& fields, std::string_view name,
                                      const std::string& xcp) {
  const auto found = std::ranges::find_if(
      fields, [&](const Field& field) { return field.metric.name == name && xcp_of(field.metric) == xcp; });
  return found == fields.end() ? std::nullopt
                               : std::optional(static_cast<std::uint32_t>(found - fields.begin()));
}

}  // namespace

Tables::Tables(Card card) : card_(std::move(card)), parts_{{File::device}} {
  for (const auto& [xcp, path] : card_.partition_tables) parts_.push_back({File::partition, xcp});
}

inline Reading Tables::Wire::read(std::string_view table) const noexcept {
  const std::uint64_t raw = spot.in(table);
  if (raw < least || raw > most) return {0, Cause::unsupported};
  return {is_signed && raw > spot.all_ones() / 2 ? raw | ~spot.all_ones() : raw};
}

void Tables::declare(std::span<const Content> contents, Sheet& sheet) {
  std::vector<Field> fields;
  std::vector<std::size_t> per_tick;
  std::set<std::string> seen;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    const bool is_read = contents[i].cause == Cause::ok && part.wired.fits(contents[i].bytes);
    part.declared.clear();
    part.never_set.clear();
    for (const gpu_metrics::Element& element : part.wired.elements()) {
      gpu_metrics::Meaning meaning = meaning_of(element, part.wired.revision(), card_.chip);
      shm::Labels& labels = meaning.metric.labels = card_.identity.labels();
      if (const auto xcp = part.xcp ? part.xcp : element.xcp) labels.push_back({"xcp", std::to_string(*xcp)});
      if (element.index) labels.push_back({"index", std::to_string(*element.index)});
      const std::string identity = shm::full_name(meaning.metric);
      // A partition's own table repeats its slot in the device's.
      if (seen.contains(identity)) continue;
      Wire wire{element.spot, element.is_signed, static_cast<std::uint32_t>(fields.size()), meaning.least,
                meaning.most};
      if (is_read && wire.read(contents[i].bytes).ok()) known_.insert(identity);
      if (!known_.contains(identity)) {
        part.never_set.push_back(wire);
        continue;
      }
      seen.insert(identity);
      part.declared.push_back(wire);
      if (meaning.per_tick) per_tick.push_back(fields.size());
      const Wrap wrap =
          meaning.wraps_at_32 ? Wrap::at_bits(Wrap::Rule::plausibly, 32) : Wrap{Wrap::Rule::reset};
      fields.push_back({std::move(meaning.metric), wrap});
    }
  }
  add_divisors(fields, per_tick);
  timestamp_ = place_of(fields, "amdgpu.firmware_timestamp", "").value_or(kUndeclared);
  readings_.resize(fields.size());
  summary_.emplace(card_, revision(), fields);
  cells_ = sheet.declare(card_.group(), fields, Sheet::Scope::device);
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
    ticks = fields.size();
    fields.push_back({{.name = "amdgpu.elapsed_ticks",
                       .labels = card_.identity.labels(),
                       .kind = Kind::counter,
                       .help = "Milliseconds by the table's clock, which stand in for the firmware's ticks"},
                      {Wrap::Rule::reset}});
  }
  for (const std::size_t place : per_tick) {
    const auto own = place_of(fields, kTicks, xcp_of(fields[place].metric));
    fields[place].metric.divisor = own.value_or(ticks.value_or(shm::kNoDivisor));
  }
}

// A timestamp that has never moved may be one that this chip does not keep.
bool Tables::is_frozen() noexcept {
  if (!card_.live || timestamp_ == kUndeclared || !readings_[timestamp_].ok()) return false;
  const Reading before = std::exchange(last_timestamp_, readings_[timestamp_]);
  if (before.ok() && before != last_timestamp_) moved_ns_ = shm::coarse_ns();
  return moved_ns_ != 0 && shm::coarse_ns() - moved_ns_ > kFrozenAfterNs;
}

Cause Tables::publish(std::span<const Content> contents, Sheet& sheet) {
  std::array<Cause, 1 + gpu_metrics::kSlots> causes{};
  bool has_news = false;
  for (std::size_t i = 0; i < parts_.size(); ++i) {
    Part& part = parts_[i];
    const std::string_view bytes = contents[i].bytes;
    Cause& cause = causes.at(i) = contents[i].cause;
    if (cause == Cause::ok && !part.wired.fits(bytes)) {
      part.latest = gpu_metrics::Shape(part.file, bytes);
      cause = part.latest.cause();
      if (cause == Cause::ok) {
        part.wired = part.latest;
        has_news = true;
        forget();  // it has been partitioned anew
      }
    }
    if (causes[0] != Cause::ok) return causes[0];
    has_news = has_news || (cause == Cause::ok && std::ranges::any_of(part.never_set, [&](const Wire& wire) {
                              return wire.read(bytes).ok();
                            }));
  }
  if (has_news || !follows_) declare(contents, sheet);

  for (std::size_t i = 0; i < parts_.size(); ++i) {
    const Cause cause = causes.at(i);
    const std::string_view bytes = contents[i].bytes;
    for (const Wire& wire : parts_[i].declared) {
      readings_[wire.place] = cause == Cause::ok ? wire.read(bytes) : Reading{0, cause};
    }
  }
  if (clock_ != kUndeclared)
    readings_.back() = {readings_[clock_].raw / clock_in_tick_, readings_[clock_].cause};
  if (is_frozen()) return Cause::frozen;
  for (std::size_t i = 0; i < readings_.size(); ++i) cells_[i].set(readings_[i]);
  summary_->fill(readings_, cells_);
  if (!std::exchange(follows_, true)) renew(cells_);
  return Cause::ok;
}

}  // namespace hwtap::engine::amdgpu

#include "engine/sources/xrt/bitstream.hpp"

#include <utility>

#include "engine/probe/sensor_limits.hpp"

namespace hwtap::engine::xrt {
namespace {

constexpr FileRules kRules{.limit_bytes = std::size_t{1} << 20, .follow = FileRules::Follow::descriptor};

}  // namespace

BitstreamProbe::BitstreamProbe(Card card, Groups groups)
    : card_(std::move(card)),
      offline_(keep(card_.offline)),
      uuid_before_(keep(card_.uuid)),
      topology_file_(keep(card_.topology, FileRules::Pieces::pages, true)),
      groups_file_(groups == Groups::read ? keep(card_.groups, FileRules::Pieces::pages, true) : nullptr) {
  if (!card_.uuid.empty()) uuid_after_.emplace(card_.uuid, kRules);
}

const KeptFile* BitstreamProbe::keep(const Path& path, FileRules::Pieces pieces, bool binary) {
  FileRules rules = kRules;
  rules.pieces = pieces;
  rules.binary = binary;
  // These files fail for as long as there is no xclbin, and must work as soon as there is.
  rules.backs_off = false;
  return path.empty() ? nullptr : &files_.emplace_back(path, rules);
}

KeptFile* BitstreamProbe::file(std::size_t index) noexcept {
  if (index > 0 && trim(text(offline_)) == "1") return nullptr;
  if (index < files_.size()) return &files_[index];
  return index == files_.size() && uuid_after_ ? &*uuid_after_ : nullptr;
}

Cause BitstreamProbe::decode_topology() {
  topology_ = text(topology_file_);
  group_topology_ = text(groups_file_);
  std::vector<Bank> banks;
  std::vector<Bank> groups;
  damaged_ = &card_.topology;
  if (const Cause failure = decode_banks(topology_, banks); failure != Cause::ok) return failure;
  banks_ = std::move(banks);
  damaged_ = &card_.groups;
  if (const Cause failure = decode_groups(topology_, group_topology_, groups); failure != Cause::ok)
    return failure;
  groups_ = std::move(groups);
  return Cause::ok;
}

void BitstreamProbe::sample(MetricSink& sink) {
  const Cause before = std::exchange(cause_, Cause::ok);
  bool reloaded = before != Cause::ok;
  const auto is_lost = [](const KeptFile* file) {
    return cause(file) == Cause::gone || cause(file) == Cause::missing;
  };
  if (trim(text(offline_)) == "1") {
    cause_ = Cause::resetting;
  } else if (is_lost(uuid_before_) || is_lost(topology_file_) || is_lost(groups_file_)) {
    cause_ = Cause::gone;
  } else if (uuid_after_ && uuid_after_->text() != text(uuid_before_)) {
    cause_ = Cause::gap;
  } else if (reloaded || text(uuid_before_) != uuids_ || text(topology_file_) != topology_ ||
             text(groups_file_) != group_topology_) {
    reloaded = true;
    uuids_ = text(uuid_before_);
    cause_ = decode_topology();
  }
  // Even a first sample that fails declares what it can, so that there are metrics to carry the cause.
  if (cause_ == Cause::ok || before == Cause::too_soon) publish(sink, reloaded, before == Cause::ok);
  if (cause_ != Cause::ok) sink.fail(cause_);
}

std::string BitstreamProbe::problem() const {
  if (cause_ != Cause::truncated && cause_ != Cause::impossible) return "";
  return quote(damaged_->native()) + ": " + shm::explain(cause_);
}

Field BitstreamProbe::field(const char* name, const char* unit, double scale, const char* help) const {
  return {{.name = std::string("xrt.") + name,
           .labels = card_.labels,
           .unit = unit,
           .scale = scale,
           .help = help,
           .device = {DeviceKind::fpga, "card"}},
          {},
          possible_on_accelerator(unit)};
}

Field BitstreamProbe::bank_field(const Bank& bank, const char* name, const char* unit, double scale,
                                 const char* help) const {
  Field made = field(name, unit, scale, help);
  shm::Labels& labels = made.metric.labels;
  labels.insert(labels.end(), {{"bank", std::to_string(bank.index)}, {"tag", bank.tag}, {"type", bank.type}});
  return made;
}

}  // namespace hwtap::engine::xrt

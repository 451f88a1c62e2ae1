#include "engine/sources/gpu/nvidia/link_width.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "base/device_ids.hpp"

namespace hwtap::engine::nvidia {
namespace {

struct Model {
  std::string_view words;  // as they stand in the product's name
  std::uint64_t lanes;
};

// How many lanes each model is built with. The first row that matches applies.
constexpr auto kModels = std::to_array<Model>({
    {"Laptop", 8},   {"GT 1030", 4},   {"GT 710", 8},       {"GT 730", 8},        {"RTX 3050", 8},
    {"RTX 4060", 8}, {"RTX 5050", 8},  {"RTX 5060", 8},     {"RTX A400", 8},      {"RTX A1000", 8},
    {"RTX 2000", 8}, {"RTX 2000E", 8}, {"RTX PRO 2000", 8}, {"Blackwell SFF", 8}, {"A2", 8},
    {"P100", 16},    {"V100", 16},     {"A10", 16},         {"A30", 16},          {"A40", 16},
    {"A100", 16},    {"A800", 16},     {"L40", 16},         {"L40S", 16},         {"H20", 16},
    {"H100", 16},    {"H200", 16},     {"H800", 16},        {"B200", 16},         {"B300", 16},
});

std::optional<std::uint64_t> lanes_of_model(std::string_view product) {
  std::string name = ' ' + std::string(product) + ' ';
  std::ranges::replace(name, '-', ' ');
  for (const Model& model : kModels) {
    if (name.find(' ' + std::string(model.words) + ' ') != std::string::npos) return model.lanes;
  }
  return std::nullopt;
}

bool is_width(Reading lanes) { return lanes.ok() && lanes.raw >= 1 && lanes.raw <= 32; }

std::optional<std::uint64_t> lanes_of_port(const Path& port) {
  if (!pci_address(port.filename().native())) return std::nullopt;
  const Reading lanes = parse_number(text_of(port / "max_link_width"));
  return is_width(lanes) ? std::optional(lanes.raw) : std::nullopt;
}

}  // namespace

WidestLink::WidestLink(std::string_view product, const Path& device) {
  for (const auto card : {lanes_of_model(product), lanes_of_port(device)}) {
    if (card) limits_.push_back(*card);
  }
  confirmed_ = !limits_.empty();
  if (const auto slot = lanes_of_port(resolve(device).parent_path())) limits_.push_back(*slot);
}

void WidestLink::saw(Reading width) noexcept {
  if (is_width(width)) widest_seen_ = std::max(widest_seen_, width.raw);
}

Reading WidestLink::lanes(std::uint64_t claimed) const noexcept {
  std::uint64_t most = claimed;
  for (const std::uint64_t limit : limits_) {
    // A limit that the link has passed is untrue, as those of a virtual machine's ports often are.
    if (limit >= widest_seen_) most = std::min(most, limit);
  }
  return !confirmed_ && widest_seen_ == 8 && most > 8 ? Reading{0, Cause::unsupported} : Reading{most};
}

}  // namespace hwtap::engine::nvidia

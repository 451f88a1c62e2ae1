// What an AMD GPU gives in text files alone: its memory, its power cap and the width that its link could
// have.
#include <algorithm>

#include "base/device_ids.hpp"
#include "engine/probe/attributes.hpp"
#include "engine/sources/gpu/amdgpu/card.hpp"

namespace hwtap::engine::amdgpu {
namespace {

using namespace std::chrono_literals;

Reading size_in(std::string_view text) {
  const Reading size = unless_all_ones(parse_number(text));
  // The driver prints a count that has gone below zero as unsigned, and a sum must not wrap it back.
  return size.ok() && size.raw > INT64_MAX ? Reading{0, Cause::impossible} : size;
}

// `which` is "used" or "total".
void add_memory(AttributeGroup& group, const Card& card, const std::string& which, Portable portable,
                const char* help) {
  const auto file_of = [&](const char* heap) { return card.device / ("mem_info_" + (heap + ('_' + which))); };
  const std::size_t vram_place = group.attributes.size();
  for (const char* heap : {"vram", "vis_vram", "gtt"}) {
    const std::string name = "amdgpu." + file_of(heap).filename().native();
    group.attributes.push_back({file_of(heap),
                                {{.name = name,
                                  .labels = card.identity.labels(),
                                  .unit = "bytes",
                                  .help = help,
                                  .device = GpuIdentity::device()}},
                                size_in});
  }
  if (card.heaps != Heaps::both) {
    group.attributes.push_back({file_of(card.heaps == Heaps::gtt ? "gtt" : "vram"),
                                portable_field(portable, card.identity), size_in});
    return;
  }
  // The portable metric is the sum of two files. Attributes are decoded in order, so VRAM's leaves its number
  // here for the sum, which uses it once.
  constexpr Reading kUnread{0, Cause::failed};
  const auto vram = std::make_shared<Reading>(kUnread);
  group.attributes[vram_place].decode = [vram](std::string_view text) { return *vram = size_in(text); };
  const std::uint16_t flags =
      card.privilege.is_privileged(file_of("vram")) ? shm::kPrivileged : shm::kNoFlags;
  group.attributes.push_back(
      {file_of("gtt"), portable_field(portable, card.identity, flags), [=](std::string_view text) {
         const Reading carved_out = std::exchange(*vram, kUnread);
         const Reading mapped = size_in(text);
         return carved_out.ok() ? Reading{carved_out.raw + mapped.raw, mapped.cause} : carved_out;
       }});
}

// A GPU with no cap of its own, such as a module's second die, gives 0.
Reading cap_in(std::string_view text) {
  const Reading cap = unless_all_ones(parse_number(text));
  return cap == Reading{0} ? Reading{0, Cause::unsupported} : cap;
}

std::uint64_t narrowest_bridge(const Path& device) {
  std::uint64_t lanes = UINT64_MAX;
  for (Path bridge = device.parent_path(); pci_address(bridge.filename().native());
       bridge = bridge.parent_path()) {
    const Reading most = parse_number(text_of(bridge / "max_link_width"));
    if (most.ok() && most.raw > 0) lanes = std::min(lanes, most.raw);
  }
  return lanes;
}

// The GPU sits behind bridges of its own, so its link says nothing of the slot. Reading the bridges' files
// may wake the GPU, so they are first read in a sample, when it is known to be awake.
Attribute widest_link(const Card& card) {
  return {card.device / "max_link_width",
          {{.name = "amdgpu.pcie_link_width_max",
            .labels = card.identity.labels(),
            .help = "The most PCIe lanes of this card in this slot",
            .role = Role::widest_link,
            .device = GpuIdentity::device()}},
          [device = resolve(card.device), chip = card.chip,
           slot = std::uint64_t{0}](std::string_view text) mutable {
            if (slot == 0) slot = narrowest_bridge(device);
            Reading lanes = parse_number(text);
            if (lanes.ok() && (lanes.raw == 0 || std::min(lanes.raw, slot) > 32))
              return Reading{0, Cause::unset};
            lanes.raw = std::min<std::uint64_t>({lanes.raw, slot, chip.most_lanes()});
            return lanes;
          }};
}

}  // namespace

void plan_files(DiscoveryContext& context, const Card& card) {
  AttributeGroup memory{
      .name = card.group() + ".memory", .minimum_period = 10ms, .power_state = card.power_state};
  add_memory(memory, card, "used", Portable::memory_used, "Memory in use");
  plan_attributes(context, std::move(memory));

  AttributeGroup limits{
      .name = card.group() + ".limits", .minimum_period = 1s, .power_state = card.power_state};
  add_memory(limits, card, "total", Portable::memory_total, "Size of the memory");
  if (!card.hwmon.empty()) {
    limits.attributes.push_back(
        {card.hwmon / "power1_cap", portable_field(Portable::power_limit, card.identity), cap_in});
    limits.attributes.push_back({card.hwmon / "power1_cap_default",
                                 portable_field(Portable::power_limit_default, card.identity), cap_in});
  }
  limits.attributes.push_back(widest_link(card));
  limits.attributes.push_back({card.device / "uevent", portable_field(Portable::info, card.identity),
                               [](std::string_view) { return Reading{1}; }});
  plan_attributes(context, std::move(limits));
}

}  // namespace hwtap::engine::amdgpu

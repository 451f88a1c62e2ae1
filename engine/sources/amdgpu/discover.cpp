// Finds AMD GPUs and their partitions under /sys/class/drm. Nothing that it reads wakes a GPU.
#include <fmt/format.h>

#include <algorithm>

#include "engine/sources/amdgpu/card.hpp"
#include "engine/sources/attributes.hpp"
#include "shm/support/device_ids.hpp"

namespace hwtap::engine {
namespace amdgpu {
namespace {

using namespace std::chrono_literals;

Path if_present(const Path& path) { return present(path) ? path : Path(); }

Path first_in(const Path& directory, const char* glob) {
  const std::vector<Path> found = list(directory, glob);
  return found.empty() ? Path() : found.front();
}

std::uint32_t hexadecimal(std::string_view text) {
  const Reading number = parse_number("0x" + bare_uuid(text));
  return number.ok() ? static_cast<std::uint32_t>(number.raw) : 0;
}

// The driver makes a node for each partition straight after that of its GPU. A boot console's card may leave
// a hole among the cards, and has no render node.
std::uint64_t node_order(const Path& card) {
  const Path render = first_in(card / "device/drm", "renderD*");
  const std::string name = (render.empty() ? card : render).filename();
  return parse_number(name.substr(name.find_first_of("0123456789"))).raw;
}

// A file that fails during a reset must not change the GPU's labels or units.
std::string remembered(Survey& survey, const Card& card, const std::string& file) {
  std::string& note = survey.notes[card.identity.pci + '/' + file];
  if (std::string text = text_of(card.device / file); !text.empty()) note = std::move(text);
  return note;
}

std::optional<Card> card_at(Survey& survey, const Path& node) {
  Card card{.device = node / "device", .live = survey.root.has_sysfs()};
  const std::string uevent = text_of(card.device / "uevent");
  const std::string driver(uevent_value(uevent, "DRIVER"));
  card.table = if_present(card.device / "gpu_metrics");
  if (driver != "amdgpu" && (!driver.empty() || card.table.empty())) return std::nullopt;
  const std::string address(uevent_value(uevent, "PCI_SLOT_NAME"));
  card.identity = {.vendor = "amd",
                   .pci = address.empty() ? resolve(card.device).filename().native() : address};
  if (!pci_address(card.identity.pci)) card.identity.pci = node.filename();
  const std::string id(uevent_value(uevent, "PCI_ID"));
  card.chip = {
      .pci_id = hexadecimal(id.empty() ? text_of(card.device / "device") : id.substr(id.find(':') + 1)),
      .firmware = hexadecimal(remembered(survey, card, "fw_version/smc_fw_version"))};
  // As ROCm spells it.
  if (const std::string unique = remembered(survey, card, "unique_id"); !unique.empty()) {
    card.identity.uuid = fmt::format("GPU-{:0>16}", bare_uuid(unique).substr(0, 32));
  }
  card.identity.product = remembered(survey, card, "product_name").substr(0, 100);
  if (card.identity.product.empty()) card.identity.product = fmt::format("AMD {:04X}", card.chip.pci_id);
  card.power_state = if_present(card.device / "power/runtime_status");
  card.hwmon = first_in(card.device / "hwmon", "hwmon*");
  if (const Path render = first_in(card.device / "drm", "renderD*"); !render.empty()) {
    card.render_node = if_present(survey.root / "dev/dri" / render.filename());
  }
  return card;
}

std::vector<Card> find_cards(Survey& survey) {
  std::map<std::uint64_t, Path> nodes;
  for (const Path& node : survey.look_in("sys/class/drm", "card[0-9]*")) {
    // The others are connectors.
    if (node.filename().native().find('-') == std::string::npos) nodes[node_order(node)] = node;
  }
  std::vector<Card> cards;
  std::uint64_t first_order = 0;
  for (const auto& [order, node] : nodes) {
    if (std::optional<Card> card = card_at(survey, node)) {
      cards.push_back(std::move(*card));
      first_order = order;
    }
    const Path table = node / "device/xcp/xcp_metrics";
    if (!cards.empty() && order - first_order < gpu_metrics::kSlots && present(table)) {
      cards.back().partition_tables[static_cast<unsigned>(order - first_order)] = table;
    }
  }
  const auto address = [](const Card& card) {
    return std::pair(card.identity.pci.size(), card.identity.pci);
  };
  std::ranges::stable_sort(cards, {}, address);
  const auto same = [&](const Card& a, const Card& b) { return address(a) == address(b); };
  cards.erase(std::unique(cards.begin(), cards.end(), same), cards.end());
  return cards;
}

Attribute size_file(const Card& card, const std::string& name, const char* help) {
  return {card.device / name,
          {{.name = "amdgpu." + name, .labels = card.identity.labels(), .unit = "bytes", .help = help}}};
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

// The GPU sits behind bridges of its own, so its link says nothing of the slot. Reading their files may wake
// it, so that waits for a sample.
Attribute widest_link(const Card& card) {
  return {card.device / "max_link_width",
          {{.name = "amdgpu.pcie_link_width_max",
            .labels = card.identity.labels(),
            .help = "The most PCIe lanes of this card in this slot"}},
          [device = resolve(card.device), slot = std::uint64_t{0}](std::string_view text) mutable {
            if (slot == 0) slot = narrowest_bridge(device);
            Reading lanes = parse_number(text);
            lanes.raw = std::min(lanes.raw, slot);
            return lanes.ok() && (lanes.raw == 0 || lanes.raw > 32) ? Reading{0, Cause::unset} : lanes;
          }};
}

void plan_files(Survey& survey, const Card& card) {
  AttributeGroup memory{
      .name = card.group() + ".memory", .minimum_period = 10ms, .power_state = card.power_state};
  AttributeGroup limits{
      .name = card.group() + ".limits", .minimum_period = 1s, .power_state = card.power_state};
  for (const std::string heap : {"vram", "vis_vram", "gtt"}) {
    memory.attributes.push_back(size_file(card, "mem_info_" + heap + "_used", "Memory in use"));
    limits.attributes.push_back(size_file(card, "mem_info_" + heap + "_total", "Size of the memory"));
  }
  const auto portable = [&](const Path& file, Portable which) {
    return Attribute{file, portable_field(which, card.identity)};
  };
  memory.attributes.push_back(portable(card.device / "mem_info_vram_used", Portable::memory_used));
  limits.attributes.push_back(portable(card.device / "mem_info_vram_total", Portable::memory_total));
  if (!card.hwmon.empty()) {
    limits.attributes.push_back(portable(card.hwmon / "power1_cap", Portable::power_limit));
    limits.attributes.push_back(portable(card.hwmon / "power1_cap_default", Portable::power_limit_default));
  }
  for (AttributeGroup* group : {&memory, &limits}) {
    for (Attribute& one : group->attributes)
      one.decode = [](std::string_view text) { return unless_all_ones(parse_number(text)); };
  }
  limits.attributes.push_back(widest_link(card));
  limits.attributes.push_back(portable(card.device / "uevent", Portable::info));
  limits.attributes.back().decode = [](std::string_view) { return Reading{1}; };
  plan_attributes(survey, std::move(memory));
  plan_attributes(survey, std::move(limits));
}

void plan_card(Survey& survey, const Card& card) {
  std::string fingerprint = fmt::format("{} {} {}", card.identity.uuid, card.chip.pci_id, card.chip.firmware);
  for (const Path& path : {card.table, card.power_state, card.hwmon}) fingerprint += survey.fingerprint(path);
  for (const auto& [xcp, path] : card.partition_tables) fingerprint += survey.fingerprint(path);
  // A read spins in the kernel until the firmware answers, so each GPU has a thread. Without a table, each
  // value is a message to the firmware.
  survey.plans.push_back({.name = card.group(),
                          .fingerprint = fingerprint,
                          .probe = make_probe(card),
                          .blocking = Blocking::in_sample,
                          .minimum_period = card.table.empty() ? 100ms : 10ms,
                          .warns = true});
  plan_files(survey, card);
}

}  // namespace
}  // namespace amdgpu

void discover_amdgpu(Survey& survey) {
  std::vector<amdgpu::Card> cards = amdgpu::find_cards(survey);
  if (cards.empty())
    survey.absence = "no card in " + (survey.root / "sys/class/drm").native() + " has the amdgpu driver";
  for (amdgpu::Card& card : cards) {
    card.identity.number = survey.number(card.identity.pci);
    if (survey.filter().wants({card.identity.number, card.identity.pci})) amdgpu::plan_card(survey, card);
  }
}

}  // namespace hwtap::engine

// The FPGAs page: the five parts of xbutil top's screen, for each card.
#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/device_ids.hpp"
#include "base/text.hpp"
#include "consumers/tools/top/pages.hpp"

namespace hwtap::top {
namespace {

// A size as xbutil writes it: in powers of 1024, and in the largest unit that leaves 64 or more, or a power
// of two.
std::string size_text(double bytes) {
  constexpr std::array kUnits{"B", "KB", "MB", "GB", "TB", "PB"};
  auto size = static_cast<std::uint64_t>(std::clamp(bytes, 0.0, 0x1p63));
  const std::uint64_t least = std::has_single_bit(size) ? 1 : 64;
  std::size_t unit = 0;
  for (; unit + 1 < kUnits.size() && size / 1024 >= least; ++unit) size /= 1024;
  return fmt::format("{} {}", size, kUnits.at(unit));
}

std::string degrees_text(double degrees) { return fmt::format("{:.0f} C", degrees); }
std::string watts_text(double watts) { return fmt::format("{:.1f} W", watts); }

std::string pci_of(const Device& card) { return std::string(label_of(*card.entries.back(), "pci")); }

using Parts = std::vector<std::pair<std::string, Readings>>;

// The card's banks or channels that have not gone, each with its value of the label `key`.
Parts parts_of(Snapshot& snapshot, const Device& card, const char* key) {
  Parts parts;
  for (const Device& part : snapshot.devices(shm::full_name("xrt.*", {{"card", card.key}}), key)) {
    if (part.key.empty()) continue;
    if (Readings readings = snapshot.read(part); !readings.all().empty())
      parts.emplace_back(part.key, std::move(readings));
  }
  return parts;
}

std::optional<Span> card_trouble(const Readings& card) {
  const stream::Observation* info = card.first(".info");
  if (auto silence = lost_or_stale(info)) return silence;
  return info->has_value() ? std::nullopt : std::optional(Span{shm::explain(info->cause), Style::alarm});
}

Figure size_of(const Readings& bank) { return either(bank.sum(".memory_size"), bank.sum(".group_size")); }

void draw_memory(Page& page, const Readings& card, const Parts& banks) {
  page.line().heading("Memory usage").text(banks.empty() ? "no banks" : "", 0, Style::faint);
  for (const auto& [index, bank] : banks) {
    const Figure size = size_of(bank);
    const Figure share = bank.sum(".memory_used") / size;
    page.line()
        .tab(2)
        .text(bank.label({}, "tag"), 16)
        .bar(share, 30)
        .figure(share, "share", -7)
        .spark(bank.history({".memory_used"}), size.number.value_or(0));
  }
  page.line().heading("Power", 18).figure(card.sum(".power"), watts_text).spark(card.history({".power"}));
  page.line().headings(
      {{"Memory topology", 22}, {"TYPE", 14}, {"TEMP", -7}, {"SIZE", -10}, {"USED", -10}, {"BUFFERS", -9}});
  for (const auto& [index, bank] : banks) {
    page.line()
        .tab(2)
        .text('[' + index + "] " + bank.label({}, "tag"), 20)
        .text(bank.label({}, "type"), 14)
        .figure(bank.sum(".memory_temperature"), degrees_text, -7)
        .figure(size_of(bank), size_text, -10)
        .figure(bank.sum(".memory_used"), size_text, -10)
        .figure(bank.sum(".buffer_count"), "count", -9);
  }
}

void draw_card(Snapshot& snapshot, Page& page, const Device& device) {
  const Readings card = snapshot.read(device);
  page.line().heading("Card " + device.key).text(pci_of(device)).text(card.label(".info", "shell"));
  if (const auto trouble = card_trouble(card)) return void(page.line().tab(2).text(*trouble));
  const std::string xclbin = card.label(".xclbin", "uuid");
  page.line().tab(2).text(xclbin.empty() ? "no xclbin is loaded" : "xclbin " + xclbin, 0, Style::faint);
  draw_memory(page, card, parts_of(snapshot, device, "bank"));

  page.line().heading("DMA totals", 22).heading("H2C", -10).heading("", 13).heading("C2H", -10);
  for (const auto& [index, channel] : parts_of(snapshot, device, "channel")) {
    Line& line = page.line().tab(2).text("channel " + index, 20);
    for (const char* way : {".dma_h2c", ".dma_c2h"}) {
      line.figure(channel.total(way), size_text, -10).figure(channel.sum(way), "bytes/s", -13);
    }
  }

  std::vector<const stream::Observation*> units = card.all();
  std::erase_if(units, [](const stream::Observation* seen) { return !Selector(".cu_usage")(*seen->entry); });
  page.line().heading("Compute units", 54).heading(units.empty() ? "none" : "COMMANDS", -12);
  for (const stream::Observation* unit : units) {
    const std::string_view address = label_of(*unit->entry, "address");
    const bool stale = unit->status == HWTAP_STALE;
    page.line()
        .tab(2)
        .text(address.empty() ? label_of(*unit->entry, "index") : address, 20)
        .text(escaped_name(label_of(*unit->entry, "name")), 31)
        .figure({unit->has_value() ? std::optional(unit->value.value) : std::nullopt, stale}, "count", -12)
        .figure({unit->rate, stale}, "/s", -10);
  }
}

}  // namespace

std::string find_card(Snapshot& snapshot, const std::string& given) {
  // Either function of the card will do.
  const auto slot_of = [](const std::string& address) { return address.substr(0, address.rfind('.')); };
  const std::string wanted = slot_of(pci_address(given).value_or(""));
  std::vector<std::string> known;
  std::vector<std::string> found;
  for (const Device& card : snapshot.devices("xrt.*", "card")) {
    const std::string slot = slot_of(pci_of(card));
    if (trim(given) == card.key || slot == wanted ||
        (wanted.starts_with('*') && slot.ends_with(wanted.substr(1)))) {
      found.push_back(card.key);
    }
    known.push_back(printable(card.key + " (" + pci_of(card) + ')'));
  }
  if (found.size() == 1) return found.front();
  throw std::runtime_error((found.empty() ? "there is no FPGA " : "more than one FPGA is ") + quote(given) +
                           "; " +
                           (known.empty() ? "this machine has none" : "the cards are " + join(known, ", ")));
}

void list_fpgas(Snapshot& snapshot, Page& page) {
  const std::vector<Device>& cards = snapshot.devices("xrt.*", "card");
  if (cards.empty()) return;
  page.line();
  page.line().headings(
      {{"FPGA", 8}, {"MEMORY", -22}, {"USED", -9}, {"POWER", -7}, {"DMA", -12}, {"COMMANDS", -12}});
  for (const Device& device : cards) {
    const Readings card = snapshot.read(device);
    Line& line = page.line().text("card " + device.key, 9);
    if (const auto trouble = card_trouble(card)) {
      line.text(*trouble);
      continue;
    }
    const Figure share = card.sum(".memory_used") / card.sum(".memory_size");
    line.bar(share, 13)
        .figure(share, "share", -7)
        .figure(card.sum(".memory_used"), "bytes", -9)
        .figure(card.sum(".power"), "watts", -7)
        .figure(card.sum(".dma_h2c") + card.sum(".dma_c2h"), "bytes/s", -12)
        .figure(card.sum(".cu_usage"), "/s", -12);
  }
}

void draw_fpgas(Snapshot& snapshot, Page& page) {
  const std::vector<Device>& cards = snapshot.devices("xrt.*", "card");
  if (cards.empty()) return explain_absence(snapshot, page, "FPGAs", "xrt.*");
  for (const Device& card : cards) {
    if (!snapshot.card.empty() && card.key != snapshot.card) continue;
    if (!page.lines().empty()) page.line();
    draw_card(snapshot, page, card);
  }
}

}  // namespace hwtap::top

// What is in use on a Xilinx card: its xclbins, its memory, its DMA channels and its compute units.
#include <fmt/format.h>

#include <algorithm>

#include "engine/sources/xrt/bitstream.hpp"

namespace hwtap::engine::xrt {
namespace {

constexpr std::size_t kMostChannels = 64;
constexpr unsigned kMostSlots = 128;
constexpr std::size_t kLongestName = 200;
constexpr std::uint64_t kMostBankKib = std::uint64_t{1} << 40;
constexpr double kMostDmaBytesPerSecond = 256e9;  // twice the fastest PCIe link
constexpr double kMostCommandsPerSecond = 2e7;    // the schedulers manage about a million

// Refuses a count of -1. All ones in 32 bits is kept, since a true count may pass through that.
Reading unless_minus_one(Reading count) {
  return count.raw == UINT64_MAX ? Reading{0, Cause::impossible} : count;
}

class UsageProbe : public BitstreamProbe {
 public:
  explicit UsageProbe(const Card& card)
      : BitstreamProbe(card, Groups::read),
        layout_(keep(card.layout, FileRules::Pieces::pages, true)),
        memory_(keep(card.memory)),
        dma_(keep(card.dma)),
        units_file_(keep(card.units, FileRules::Pieces::pages)) {}

 private:
  struct Unit {
    std::optional<std::uint64_t> address;
    std::uint64_t index;
    std::string name;
    std::size_t cell;

    bool is(const UnitLine& line) const {
      return address == line.address && index == line.index && name == line.name;
    }
  };

  void publish(MetricSink& sink, bool reloaded, bool follows) override {
    if (reloaded) declare_banks(sink);
    for (std::size_t i = 0; i < info_.size(); ++i) info_.set(i, {1});
    fill_banks();
    fill_dma(sink);
    if (!follows) channels_.renew();
    fill_units(sink, reloaded);
  }

  void declare_banks(MetricSink& sink) {
    const auto info = [&](const char* name, const char* help, shm::Label label) {
      Field made = field(name, "", 1, help);
      made.metric.kind = Kind::info;
      made.metric.labels.push_back(std::move(label));
      return made;
    };
    std::vector<Field> fields{info("info", "The card's shell", {"shell", card().shell})};
    fields[0].metric.role = Role::product;
    std::set<std::string_view> loaded;
    for (unsigned slot = 0; slot < kMostSlots; ++slot) {
      const std::string_view uuid = uuid_in_slot(uuids(), slot);
      if (uuid.find_first_not_of("0-") == uuid.npos || !loaded.insert(uuid).second) continue;
      fields.push_back(info("xclbin", "An xclbin that is loaded", {"uuid", std::string(uuid)}));
    }
    const std::size_t infos = fields.size();
    const auto add_usage = [&](const Bank& bank) {
      fields.push_back(
          bank_field(bank, "memory_used", "bytes", 1, "Memory in use, of a bank or a group of banks"));
      fields.push_back(
          bank_field(bank, "buffer_count", "", 1, "Buffer objects in a bank or a group of banks"));
      fields.back().possible = ValueRange{0, INT32_MAX};
    };
    for (const Bank& bank : banks()) {
      fields.push_back(bank_field(bank, "memory_size", "bytes", 1024, "Size of a memory bank"));
      add_usage(bank);
    }
    // A group's size is that of its banks again, but its buffers are charged to it alone.
    for (const Bank& group : groups()) {
      fields.push_back(bank_field(group, "group_size", "bytes", 1024, "Size of a group of banks"));
      add_usage(group);
    }
    const Cells cells = sink.declare(card().group, fields, MetricSink::Scope::mixed);
    info_ = cells.slice(0, infos);
    banks_ = cells.slice(infos, cells.size() - infos);
  }

  void fill_banks() const {
    std::string_view rest = text(memory_);
    unsigned next_line = 0;
    std::size_t next_cell = 0;
    // `unlisted` is the failure cause for a bank that has no line in the file.
    const auto fill = [&](const Bank& bank, Cause unlisted) {
      std::string_view line;
      for (; next_line <= bank.index - (card().memory_skips_streams ? bank.streams_before : 0); ++next_line) {
        line = take_line(rest);
        // After this separator come totals by kind of buffer.
        if (line.find(" -22") != line.npos) line = rest = {};
      }
      const Cause failure = cause(memory_) == Cause::ok ? unlisted : cause(memory_);
      const bool has_line = !trim(line).empty();
      banks_.set(next_cell++,
                 bank.size_kib > kMostBankKib ? Reading{0, Cause::impossible} : Reading{bank.size_kib});
      banks_.set(next_cell++, has_line ? unless_all_ones(take_unsigned(line)) : Reading{0, failure});
      banks_.set(next_cell++, has_line ? unless_all_ones(take_unsigned(line)) : Reading{0, failure});
    };
    for (const Bank& bank : banks()) fill(bank, Cause::truncated);
    // Not every release of the driver lists the groups.
    for (const Bank& group : groups()) fill(group, Cause::unsupported);
  }

  // The file has a line for each channel: the bytes from card to host, then those from host to card.
  void fill_dma(MetricSink& sink) {
    std::string_view rest = trim(text(dma_));
    const std::size_t count =
        rest.empty() ? 0 : std::min<std::size_t>(std::ranges::count(rest, '\n') + 1, kMostChannels);
    if (2 * count > channels_.size()) {
      std::vector<Field> fields;
      for (std::size_t i = 0; i < 2 * count; ++i) {
        fields.push_back(i % 2 == 0 ? field("dma_c2h", "bytes", 1, "Bytes moved from card to host")
                                    : field("dma_h2c", "bytes", 1, "Bytes moved from host to card"));
        fields.back().metric.kind = Kind::counter;
        fields.back().wrap = Wrap{}.at_most(kMostDmaBytesPerSecond);
        fields.back().metric.labels.push_back({"channel", std::to_string(i / 2)});
      }
      channels_ = sink.declare(card().group + ".dma", fields, MetricSink::Scope::device);
    }
    for (std::size_t i = 0; i < channels_.size(); i += 2) {
      std::string_view line = take_line(rest);
      for (const std::size_t cell : {i, i + 1}) {
        channels_.set(
            cell, cause(dma_) == Cause::ok ? unless_minus_one(take_unsigned(line)) : Reading{0, cause(dma_)});
      }
    }
  }

  Field unit_field(const UnitLine& line, const std::vector<Kernel>& kernels) const {
    Field made = field("cu_usage", "", 1, "Commands that a compute unit has run under this xclbin");
    made.metric.kind = Kind::counter;
    made.wrap = (line.is_32_bits ? kMayWrap32 : Wrap{}).at_most(kMostCommandsPerSecond);
    // The oldest driver gives only a unit's place in the order of addresses.
    std::optional<std::uint64_t> address = line.address;
    if (!address && line.index < kernels.size()) address = kernels[line.index].address;
    const auto kernel =
        std::ranges::find_if(kernels, [&](const Kernel& one) { return one.address == address; });
    const std::string_view name = line.name.empty() && kernel != kernels.end() ? kernel->name : line.name;
    shm::Labels& labels = made.metric.labels;
    labels.push_back(address ? shm::Label{"address", fmt::format("{:#x}", *address)}
                             : shm::Label{"index", std::to_string(line.index)});
    if (!name.empty()) labels.push_back({"name", std::string(name.substr(0, kLongestName))});
    labels.push_back({"uuid", std::string(uuid_in_slot(uuids(), line.slot))});
    return made;
  }

  // The file may be cut at a page, in the middle of a number.
  template <class Visit>
  void for_each_unit(Visit visit) const {
    std::string_view rest = text(units_file_);
    for (rest = rest.substr(0, rest.rfind('\n') + 1); !rest.empty();) {
      if (const auto line = decode_unit(take_line(rest))) visit(*line);
    }
  }

  void declare_units(MetricSink& sink) {
    const std::vector<Kernel> kernels = decode_kernels(text(layout_));
    std::vector<Field> fields;
    std::map<std::string, std::size_t> places;
    units_.clear();
    for_each_unit([&](const UnitLine& line) {
      Field made = unit_field(line, kernels);
      const auto [place, added] = places.try_emplace(shm::full_name(made.metric), fields.size());
      if (added) fields.push_back(std::move(made));
      units_.push_back({line.address, line.index, std::string(line.name), place->second});
    });
    unit_cells_ = sink.declare(card().group + ".units", fields, MetricSink::Scope::mixed);
  }

  void fill_units(MetricSink& sink, bool reloaded) {
    if (!reloaded && cause(units_file_) != Cause::ok) {
      unit_cells_.fail_all(cause(units_file_));
      return;
    }
    std::size_t next = 0;
    bool same = !reloaded;
    for_each_unit([&](const UnitLine& line) {
      same = same && next < units_.size() && units_[next].is(line);
      ++next;
    });
    if (!same || next != units_.size()) declare_units(sink);
    auto unit = units_.begin();
    for_each_unit([&](const UnitLine& line) { unit_cells_.set(unit++->cell, unless_minus_one(line.usage)); });
    // An xclbin that has been here before starts at zero again, and its metrics go on from where they were.
    if (reloaded) unit_cells_.renew();
  }

  const KeptFile* layout_;
  const KeptFile* memory_;
  const KeptFile* dma_;
  const KeptFile* units_file_;
  Cells info_;
  Cells banks_;
  Cells channels_;
  std::vector<Unit> units_;  // one for each line
  Cells unit_cells_;
};

}  // namespace

std::unique_ptr<Probe> make_usage_probe(const Card& card) { return std::make_unique<UsageProbe>(card); }

}  // namespace hwtap::engine::xrt

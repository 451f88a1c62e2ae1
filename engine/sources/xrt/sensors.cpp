// A Xilinx card's power and the temperatures of its memory banks.
#include <algorithm>
#include <array>

#include "engine/decode/bytes.hpp"
#include "engine/sources/xrt/bitstream.hpp"

namespace hwtap::engine::xrt {
namespace {

constexpr unsigned kDimms = 4;

// The largest cards draw 300 W. The driver's product of two rails that read all ones is 4295 W.
constexpr double kMostCardWatts = 1000;

// The controller gives 0 or all ones for a sensor that the card lacks.
Reading sensed(Reading reading) {
  const bool absent =
      reading.raw == 0 || reading.raw == UINT16_MAX || reading.raw == UINT32_MAX || reading.raw == UINT64_MAX;
  return reading.ok() && absent ? Reading{0, Cause::unsupported} : reading;
}

class SensorProbe : public BitstreamProbe {
 public:
  explicit SensorProbe(const Card& card) : BitstreamProbe(card, Groups::left_out) {
    temperatures_ = keep(card.temperatures, FileRules::Pieces::one, true);
    for (unsigned i = 0; i < kDimms && temperatures_ == nullptr; ++i) {
      dimms_.at(i) = keep_sensor("xmc_dimm_temp" + std::to_string(i));
    }
    total_ = card.total_power.empty() ? keep_sensor("xmc_power_ins") : keep(card.total_power);
    if (total_ != nullptr) return;
    // Since 2023.1 xmc_power only multiplies cached rails, which reading a rail refreshes. So the rails are
    // read first.
    for (const std::string rail : {"xmc_12v_pex", "xmc_12v_aux", "xmc_3v3_pex"}) {
      rails_.push_back({keep_sensor(rail + "_vol"), keep_sensor(rail + "_curr")});
    }
    total_ = keep_sensor("xmc_power");
  }

 private:
  struct Rail {
    const KeptFile* millivolts;
    const KeptFile* milliamperes;
  };

  const KeptFile* keep_sensor(const std::string& name) {
    return !card().controller.empty() && present(card().controller / name) ? keep(card().controller / name)
                                                                           : nullptr;
  }

  static Reading number(const KeptFile* file) {
    return sensed(cause(file) == Cause::ok ? parse_number(file->text()) : Reading{0, cause(file)});
  }

  Reading power() const {
    if (total_ != nullptr) return number(total_);
    std::uint64_t microwatts = 0;
    for (const Rail& rail : rails_) {
      const Reading volts = number(rail.millivolts);
      const Reading amperes = number(rail.milliamperes);
      // Every card has the slot's 12 V rail, and may lack the others.
      for (const Reading one : {volts, amperes}) {
        if (!one.ok() && (one.cause != Cause::unsupported || &rail == &rails_.front())) return one;
        if (one.raw > UINT32_MAX / 4) return {0, Cause::out_of_range};
      }
      microwatts += volts.raw * amperes.raw;
    }
    return {microwatts};
  }

  Reading temperature(const Bank& bank) const {
    if (temperatures_ != nullptr) {
      const std::size_t offset = bank.index * sizeof(std::uint32_t);
      if (temperatures_->cause() != Cause::ok) return {0, temperatures_->cause()};
      if (temperatures_->text().size() < offset + sizeof(std::uint32_t)) return {0, Cause::truncated};
      return sensed({load<std::uint32_t>(temperatures_->text(), offset)});
    }
    for (unsigned i = 0; i < kDimms; ++i) {
      const std::string digit = std::to_string(i);
      if (bank.tag == "bank" + digit || bank.tag == "DDR[" + digit + ']') return number(dimms_.at(i));
    }
    return {0, Cause::unsupported};
  }

  void publish(MetricSink& sink, bool reloaded, bool /*follows*/) override {
    if (reloaded) {
      std::vector<Field> fields{field("power", "watts", card().total_power_scale, "Power of the whole card")};
      fields[0].metric.flags = shm::kHeadline | shm::kEnergyPart;
      fields[0].metric.role = Role::power;
      fields[0].possible = ValueRange{0, kMostCardWatts};
      for (const Bank& bank : banks()) {
        fields.push_back(
            bank_field(bank, "memory_temperature", "celsius", 1, "Temperature of a memory bank"));
      }
      cells_ = sink.declare(card().group + ".sensors", fields, MetricSink::Scope::mixed);
    }
    cells_.set(0, power());
    for (std::size_t i = 0; i < banks().size(); ++i) cells_.set(1 + i, temperature(banks()[i]));
  }

  const KeptFile* temperatures_ = nullptr;
  std::array<const KeptFile*, kDimms> dimms_{};
  const KeptFile* total_ = nullptr;
  std::vector<Rail> rails_;
  Cells cells_;
};

}  // namespace

std::unique_ptr<Probe> make_sensor_probe(const Card& card) { return std::make_unique<SensorProbe>(card); }

}  // namespace hwtap::engine::xrt

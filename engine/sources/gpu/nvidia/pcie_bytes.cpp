#include "engine/sources/gpu/nvidia/pcie_bytes.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "engine/sources/gpu/nvidia/budget.hpp"
#include "shm/clock.hpp"

namespace hwtap::engine::nvidia {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kUsualGeneration = 5;
constexpr unsigned kFastestSpecified = 7;
constexpr std::uint64_t kTurnBytes = std::uint64_t{1} << 32;
constexpr double kSlack = 1.5;  // for a reading that was not fresh

// A pause between samples that is longer than this, and than a turn, means that nobody is polling. A shorter
// one is only a late sample.
constexpr std::int64_t kLongestLateSampleNs = 250'000'000;

constexpr auto kPcieRows = std::to_array<NvmlMetric>({
    {ScopedField{nvml::FieldId::pcie_bytes_sent}, "pcie_tx_bytes", "bytes", 1, "Bytes sent over PCIe",
     Kind::counter, shm::kNeedsPolling},
    {ScopedField{nvml::FieldId::pcie_bytes_received}, "pcie_rx_bytes", "bytes", 1, "Bytes received over PCIe",
     Kind::counter, shm::kNeedsPolling},
});

class PcieBytes : public GpuProbe {
 public:
  explicit PcieBytes(const Gpu& gpu) : GpuProbe(gpu, kPcieRows) {}

 private:
  enum class Width { unknown, narrow, wide };

  // A counter's latest reading other than zero. Its times are those at which samples began.
  struct LastReading {
    std::uint64_t raw = 0;
    std::int64_t read_ns = 0;
    std::int64_t changed_ns = 0;  // 0 until it has been seen to change
    bool zero_since = false;
    bool missed_baseline = false;  // it had no reading in the sample that should have been its baseline
  };

  void amend(std::vector<Field>& fields, const GpuIdentity& /*identity*/) override {
    // Sixteen lanes carry 4 bytes a nanosecond in generation 1, and twice that in each after.
    bytes_per_ns_ = std::uint64_t{2} << link_generation_in(ask(Nvml::Query::link_gen_max));
    const bool narrow = std::ranges::any_of(rows().field_values(), [](const Nvml::FieldValue& value) {
      return value.status == Nvml::Status::ok && value.type == nvml::ValueType::u32;
    });
    width_ = narrow ? Width::narrow : Width::unknown;
    last_ = {};
    sampled_ns_ = 0;
    // A wide type may hold a narrow counter.
    const Wrap wrap = Wrap::at_bits(narrow ? Wrap::Rule::always : Wrap::Rule::plausibly, 32);
    for (Field& field : fields) field.wrap = wrap.at_most(1e9 * static_cast<double>(bytes_per_ns_));
  }

  // Whether the link's speed allows just one number of turns from the last reading to this one. The engine's
  // rule for counters cannot tell: it allows a second's slack, which is many turns of these counters.
  bool is_certain(const LastReading& last, std::uint64_t raw, std::int64_t now_ns) const noexcept {
    if (last.read_ns == 0 || raw == last.raw || width_ == Width::wide ||
        std::max(last.raw, raw) >= kTurnBytes)
      return true;
    const std::uint64_t step = (raw - last.raw) % kTurnBytes;
    const auto carried_since = [&](std::int64_t then_ns) {
      return static_cast<double>(now_ns - then_ns) * static_cast<double>(bytes_per_ns_);
    };
    const bool may_hide_a_turn = carried_since(last.read_ns) >= static_cast<double>(step + kTurnBytes);
    const bool is_too_fast =
        last.changed_ns != 0 && static_cast<double>(step) > kSlack * carried_since(last.changed_ns);
    return !may_hide_a_turn && !is_too_fast;
  }

  bool follows_a_rest() const noexcept {
    const auto turn_ns = static_cast<std::int64_t>(kTurnBytes / bytes_per_ns_);
    return sampled_ns_ != 0 && began_ns() - sampled_ns_ > std::max(turn_ns, kLongestLateSampleNs);
  }

  // A narrow counter's reading tells nothing by itself. If polling has begun, the next sample comes soon.
  Cause reason_to_skip() noexcept override {
    if (width_ != Width::narrow || !follows_a_rest()) return Cause::ok;
    sampled_ns_ = began_ns();
    return Cause::not_polled;
  }

  // Two readings in a row of over 32 bits show a wide counter. One that falls within 32 bits is taken for a
  // narrow one, until polling shows otherwise.
  void learn_width(std::uint64_t last, std::uint64_t raw) noexcept {
    if (std::min(last, raw) >= kTurnBytes) {
      width_ = Width::wide;
    } else if (width_ == Width::unknown && follows() && raw < last && last < kTurnBytes) {
      width_ = Width::narrow;
    }
  }

  void finish(const Cells& cells) override {
    const std::int64_t now_ns = monotonic_ns();
    for (std::size_t i = 0; i < last_.size(); ++i) {
      LastReading& last = last_.at(i);
      last.missed_baseline |= !follows() && sampled_ns_ != 0;
      if (!reading(i).ok()) continue;
      const std::uint64_t raw = reading(i).raw;
      if (raw == 0 && last.raw != 0) {
        // Under heavy traffic, a driver's moment of zeros would pass for a wrap. Nor is it a baseline.
        if (!std::exchange(last.zero_since, true) || !follows()) cells.fail(i, Cause::doubted);
        continue;
      }
      learn_width(last.raw, raw);
      if (follows() && (last.missed_baseline || !is_certain(last, raw, now_ns))) cells.fail(i, Cause::gap);
      const bool changed = last.read_ns != 0 && raw != last.raw;
      last = {raw, began_ns(), changed ? began_ns() : last.changed_ns};
    }
    if (width_ != Width::wide && follows_a_rest()) withhold(Cause::not_polled);
    sampled_ns_ = now_ns;
  }

  std::uint64_t bytes_per_ns_ = 1;
  Width width_ = Width::unknown;
  std::int64_t sampled_ns_ = 0;  // when the last sample ended, whether or not it called NVML
  std::array<LastReading, kPcieRows.size()> last_{};
};

}  // namespace

unsigned link_generation_in(Reading answer) {
  const bool sound = answer.ok() && answer.raw >= 1 && answer.raw <= kFastestSpecified;
  return sound ? static_cast<unsigned>(answer.raw) : kUsualGeneration;
}

Plan plan_pcie_bytes(Gpu gpu, unsigned link_generation, const Sampling& section) {
  // The period is well under half a turn, so that a late sample loses nothing.
  const Duration period =
      Duration(25ms) / (1 << (std::max(link_generation, kUsualGeneration) - kUsualGeneration));
  gpu.group += ".pcie";
  Plan plan{.name = gpu.group,
            .probe = std::make_unique<PcieBytes>(gpu),
            .blocking = Blocking::in_sample,
            .minimum_period = period,
            .resting_period = kRestingPeriod,
            .maximum_period = period};
  // Whoever sets a long period wants fewer calls, and would otherwise get these at the maximum period.
  if (section.period > kUsualPeriod) {
    plan.sampling = section;
    plan.sampling->period.reset();
  }
  return plan;
}

}  // namespace hwtap::engine::nvidia

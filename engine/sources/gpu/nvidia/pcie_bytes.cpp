#include "engine/sources/gpu/nvidia/pcie_bytes.hpp"

#include <algorithm>
#include <future>
#include <thread>

#include "shm/clock.hpp"

namespace hwtap::engine::nvidia {
namespace {

using namespace std::chrono_literals;

constexpr unsigned kUsualGeneration = 5;
constexpr unsigned kFastestBuilt = 6;
constexpr unsigned kFastestSpecified = 7;
constexpr std::uint64_t kTurnBytes = std::uint64_t{1} << 32;
constexpr double kSlack = 1.5;  // for a reading that was not fresh

constexpr auto kPcieRows = std::to_array<NvmlMetric>({
    {ScopedField{nvml::FieldId::pcie_bytes_sent}, "pcie_tx_bytes", "bytes", 1, "Bytes sent over PCIe",
     Kind::counter},
    {ScopedField{nvml::FieldId::pcie_bytes_received}, "pcie_rx_bytes", "bytes", 1, "Bytes received over PCIe",
     Kind::counter},
});

unsigned generation_in(Reading answer) {
  const bool sound = answer.ok() && answer.raw >= 1 && answer.raw <= kFastestSpecified;
  return sound ? static_cast<unsigned>(answer.raw) : kUsualGeneration;
}

unsigned ask_generation(const Nvml& nvml, unsigned index) {
  Nvml::Device device = nullptr;
  Nvml::About about;
  if (nvml.open(index, device, about) != Nvml::Status::ok) return kFastestBuilt;
  std::uint64_t answer = 0;
  const bool answered = nvml.read(device, Nvml::Query::link_gen_max, answer) == Nvml::Status::ok;
  return generation_in({answer, answered ? Cause::ok : Cause::failed});
}

class PcieBytes : public GpuProbe {
 public:
  explicit PcieBytes(const Gpu& gpu) : GpuProbe(gpu, kPcieRows) {}

 private:
  // A counter's latest reading other than zero. Its times are those at which samples began.
  struct LastReading {
    std::uint64_t raw = 0;
    std::int64_t read_ns = 0;
    std::int64_t changed_ns = 0;  // 0 until it has been seen to change
    bool zero_since = false;
  };

  void amend(std::vector<Field>& fields, const GpuIdentity& /*identity*/) override {
    // Sixteen lanes carry 4 bytes a nanosecond in generation 1, and twice that in each after.
    bytes_per_ns_ = std::uint64_t{2} << generation_in(ask(Nvml::Query::link_gen_max));
    const bool narrow = std::ranges::any_of(field_values(), [](const Nvml::FieldValue& value) {
      return value.status == Nvml::Status::ok && value.type == nvml::ValueType::u32;
    });
    // A wide type may hold a narrow counter.
    const Wrap wrap = Wrap::at_bits(narrow ? Wrap::Rule::always : Wrap::Rule::plausibly, 32);
    for (Field& field : fields) field.wrap = wrap.at_most(1e9 * static_cast<double>(bytes_per_ns_));
  }

  // Whether the link's speed allows just one number of turns from the last reading to this one. The engine's
  // rule for counters cannot tell: it allows a second's slack, which is many turns of these counters.
  bool is_certain(const LastReading& last, std::uint64_t raw, std::int64_t now_ns) const noexcept {
    if (last.read_ns == 0 || raw == last.raw || is_wide_ || std::max(last.raw, raw) >= kTurnBytes)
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

  void finish(const Cells& cells) override {
    const std::int64_t now_ns = monotonic_ns();
    for (std::size_t i = 0; i < last_.size(); ++i) {
      if (!reading(i).ok()) continue;
      LastReading& last = last_.at(i);
      const std::uint64_t raw = reading(i).raw;
      if (raw == 0 && last.raw != 0) {
        // Under heavy traffic, a driver's moment of zeros would pass for a wrap.
        if (!std::exchange(last.zero_since, true)) cells.fail(i, Cause::doubted);
        continue;
      }
      is_wide_ |= std::min(last.raw, raw) >= kTurnBytes;
      if (!is_certain(last, raw, now_ns)) cells.fail(i, Cause::gap);
      const bool changed = last.read_ns != 0 && raw != last.raw;
      last = {raw, began_ns(), changed ? began_ns() : last.changed_ns};
    }
  }

  std::uint64_t bytes_per_ns_ = 1;
  bool is_wide_ = false;  // two readings in a row had over 32 bits, so the counters are wider
  std::array<LastReading, kPcieRows.size()> last_{};
};

}  // namespace

std::vector<unsigned> link_generations(const std::shared_ptr<const Nvml>& nvml, unsigned gpus) {
  std::vector<std::future<unsigned>> answers;
  for (unsigned index = 0; index < gpus; ++index) {
    std::promise<unsigned> promise;
    answers.push_back(promise.get_future());
    std::thread([nvml, index, answer = std::move(promise)]() mutable {
      answer.set_value(ask_generation(*nvml, index));
    }).detach();
  }
  const auto deadline = std::chrono::steady_clock::now() + 200ms;
  std::vector<unsigned> generations;
  generations.reserve(gpus);
  for (auto& answer : answers)
    generations.push_back(answer.wait_until(deadline) == std::future_status::ready ? answer.get()
                                                                                   : kFastestBuilt);
  return generations;
}

Plan plan_pcie_bytes(Gpu gpu, unsigned link_generation) {
  // The period is well under half a turn, so that a late sample loses nothing.
  const Duration period =
      Duration(25ms) / (1 << (std::max(link_generation, kUsualGeneration) - kUsualGeneration));
  gpu.group += ".pcie";
  return {.name = gpu.group,
          .probe = std::make_unique<PcieBytes>(gpu),
          .blocking = Blocking::in_sample,
          .minimum_period = period,
          .maximum_period = period};
}

}  // namespace hwtap::engine::nvidia

// The reads. Nothing here allocates, locks or enters the kernel. hwtap.h gives their meaning.
#pragma once

#include <limits>
#include <span>

#include "consumers/api/bindings.hpp"
#include "shm/clock.hpp"

namespace hwtap::api {

inline constexpr hwtap_value kNoValue{std::numeric_limits<double>::quiet_NaN(), 0, 0, 0};

// On the segment's clock. The coarse clock lags by a kernel tick or two, which expiries allow for.
[[gnu::always_inline]] inline bool is_live(const Binding& binding, std::int64_t coarse_ns,
                                           std::int64_t expiry_ns) noexcept {
  const std::int64_t now = coarse_ns - binding.clock_offset_ns;
  return now < expiry_ns &&
         now < static_cast<std::int64_t>(binding.alive_until_ns->load(std::memory_order_relaxed));
}

[[gnu::always_inline]] inline double scaled(const Binding& binding, std::uint64_t raw) noexcept {
  const auto as_signed = static_cast<std::int64_t>(raw);
  if (as_signed >= 0 || binding.is_signed) [[likely]] {
    return static_cast<double>(as_signed) * binding.scale;
  }
  return static_cast<double>(raw) * binding.scale;
}

// Unsigned, so that a damaged time wraps and is no undefined behaviour.
[[gnu::always_inline]] inline std::int64_t local_time(const Binding& binding, std::int64_t time_ns) noexcept {
  return static_cast<std::int64_t>(static_cast<std::uint64_t>(time_ns) +
                                   static_cast<std::uint64_t>(binding.clock_offset_ns));
}

// Room for samples of the same metrics, one after another. `statuses` may be null.
struct Output {
  hwtap_value* values;
  hwtap_status* statuses;
};

struct Progress {
  std::size_t samples = 0;
  std::uint64_t lost = 0;
};

using Metrics = std::span<const hwtap_metric>;

hwtap_status read_group(const BindingTable& table, Metrics metrics, Output out) noexcept;
hwtap_status read_since(const BindingTable& table, Metrics metrics, std::uint64_t& cursor, Output out,
                        std::size_t capacity, Progress& progress) noexcept;
hwtap_status read_around(const BindingTable& table, Metrics metrics, std::int64_t time_ns,
                         Output out) noexcept;

// Why the latest sample has no value for a metric.
shm::Cause latest_cause(const Binding& binding) noexcept;

// The sequence of the earliest sample from `from` to `to` after which the metric was never without a value.
// Counts may be lost while there is none, so a rate may span no earlier sample.
std::uint64_t unbroken_from(const Binding& binding, std::uint64_t from, std::uint64_t to) noexcept;

// The general path for one metric, apart so that the usual one stays short.
[[gnu::cold]] hwtap_status read_carefully(const BindingTable& table, hwtap_metric metric,
                                          hwtap_value& out) noexcept;

[[gnu::always_inline]] inline hwtap_status read_latest(const BindingTable& table, hwtap_metric metric,
                                                       hwtap_value& out) noexcept {
  // First, so that nothing else has to be kept in registers across the call.
  const std::int64_t coarse_ns = shm::coarse_ns();
  const Binding* binding = table.find(metric);
  if (binding != nullptr) [[likely]] {
    const std::uint64_t sample = binding->ring.head();
    std::uint64_t raw = 0;
    std::int64_t end_ns = 0;
    std::int64_t expiry_ns = 0;
    shm::Cause cause{};
    const bool whole = binding->ring.read(sample, [&](shm::Slot slot) {
      raw = slot.raw(binding->column);
      cause = slot.cause(binding->column);
      end_ns = slot.end_ns();
      expiry_ns = slot.expiry_ns();
    });
    if (whole && cause == shm::Cause::ok && is_live(*binding, coarse_ns, expiry_ns)) [[likely]] {
      out = {scaled(*binding, raw), raw, local_time(*binding, end_ns), binding->run | sample};
      return HWTAP_OK;
    }
  }
  return read_carefully(table, metric, out);
}

}  // namespace hwtap::api

// The reads. Nothing here allocates, locks or enters the kernel. hwtap.h gives their meaning.
#pragma once

#include <limits>
#include <span>

#include "consumers/stream/handles/bindings.hpp"
#include "shm/clock.hpp"

namespace hwtap::stream {

inline constexpr hwtap_value kNoValue{std::numeric_limits<double>::quiet_NaN(), 0, 0, 0};

[[gnu::always_inline]] inline double scaled(const auto& binding, std::uint64_t raw) noexcept {
  const auto as_signed = static_cast<std::int64_t>(raw);
  if (as_signed >= 0 || binding.is_signed) [[likely]] {
    return static_cast<double>(as_signed) * binding.scale;
  }
  return static_cast<double>(raw) * binding.scale;
}

// Room for samples of the same metrics, one after another. `statuses` may be null.
struct Output {
  hwtap_value* values;
  hwtap_status* statuses;

  void put(std::size_t index, const hwtap_value& value, hwtap_status status) const noexcept {
    values[index] = value;
    if (statuses != nullptr) statuses[index] = status;
  }
};

// Room for one sample, as plain arrays. Any may be null.
struct Arrays {
  double* values;
  std::uint64_t* raws;
  hwtap_status* statuses;
  hwtap_stamp* stamp;

  void put(std::size_t index, const hwtap_value& value, hwtap_status status) const noexcept {
    if (values != nullptr) values[index] = value.value;
    if (raws != nullptr) raws[index] = value.raw;
    if (statuses != nullptr) statuses[index] = status;
    if (stamp != nullptr) *stamp = {value.time_ns, value.sequence};
  }
};

struct Progress {
  std::size_t samples = 0;
  std::uint64_t lost = 0;
};

using Metrics = std::span<const hwtap_metric>;

hwtap_status read_group(const BindingTable& table, Metrics metrics, Output out) noexcept;
hwtap_status read_arrays(const BindingTable& table, Metrics metrics, Arrays out) noexcept;

// HWTAP_OK if there is at least one metric, and all are of one group.
hwtap_status check_group(const BindingTable& table, Metrics metrics) noexcept;

hwtap_status read_since(const BindingTable& table, Metrics metrics, std::uint64_t& cursor, Output out,
                        std::size_t capacity, Progress& progress) noexcept;
hwtap_status read_around(const BindingTable& table, Metrics metrics, std::int64_t time_ns,
                         Output out) noexcept;

// Why the latest sample has no value for a metric.
shm::Cause latest_cause(const Binding& binding) noexcept;

// The sequence of the earliest sample from `from` to `to` after which the metric was never without a value.
// Counts may be lost while there is none, so a rate may span no earlier sample.
std::uint64_t unbroken_from(const BindingTable& table, hwtap_metric metric, std::uint64_t from,
                            std::uint64_t to) noexcept;

// The period in force at the latest sample: the group's own, unless a request has shortened it.
std::int64_t latest_period_ns(const Binding& binding, std::int64_t own_period_ns) noexcept;

// The general path for one metric, apart so that the usual one stays short.
[[gnu::cold]] hwtap_status read_carefully(const BindingTable& table, hwtap_metric metric,
                                          hwtap_value& out) noexcept;

[[gnu::always_inline]] inline hwtap_status read_latest(const BindingTable& table, hwtap_metric metric,
                                                       hwtap_value& out) noexcept {
  return hwtap_detail_quick_read(&table.places(), metric, &out) ? HWTAP_OK
                                                                : read_carefully(table, metric, out);
}

}  // namespace hwtap::stream

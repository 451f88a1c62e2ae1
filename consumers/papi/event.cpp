#include "consumers/papi/event.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <string_view>

#include "shm/support/text.hpp"

namespace hwtap::papi {
namespace {

struct WholeUnit {
  std::string_view unit;
  const char* name;
  double multiplier;
};

constexpr std::array<WholeUnit, 7> kWholeUnits{{{"seconds", "nanoseconds", 1e9},
                                                {"joules", "microjoules", 1e6},
                                                {"watts", "milliwatts", 1e3},
                                                {"volts", "millivolts", 1e3},
                                                {"amperes", "milliamperes", 1e3},
                                                {"celsius", "thousandths of a degree Celsius", 1e3},
                                                {"percent", "thousandths of a percent", 1e3}}};

}  // namespace

void complain_once(const std::string& line) noexcept {
  static std::atomic_flag told;
  const int callers_errno = errno;
  if (!told.test_and_set() && write(STDERR_FILENO, line.data(), line.size()) < 0) errno = callers_errno;
}

Event::Event(const hwtap_reader* reader, hwtap_metric metric, const hwtap_description& description)
    : reader_(reader),
      metric_(metric),
      is_counter_(description.kind == HWTAP_COUNTER),
      scale_(description.scale) {
  std::string unit = *description.unit == '\0' ? "units" : description.unit;
  if (scale_ != std::floor(scale_) && unit != "bytes" && unit != "hertz") {
    unit = "millionths of " + unit;
    multiplier_ = 1e6;
  }
  for (const WholeUnit& known : kWholeUnits) {
    if (known.unit != description.unit) continue;
    unit = known.name;
    multiplier_ = known.multiplier;
  }
  help_ = printable(std::string(description.help) +
                    (is_counter_ ? ". The change, in " : ". The latest value, in ") + unit + '.');
  complaint_ = std::string("hwtap: ") + description.full_name +
               " has no live value, or one too large; until there is one, gauges read -1 and counters stand "
               "still. Run hwtap doctor.\n";
}

// Exact to all 64 bits where the numbers allow.
std::uint64_t Event::whole(const hwtap_value& value) const noexcept {
  const double factor = scale_ * multiplier_;
  if (factor >= 1 && factor < 0x1p53 && static_cast<double>(value.raw) * scale_ == value.value) {
    const auto exact = static_cast<std::uint64_t>(factor);
    if (static_cast<double>(exact) == factor) return value.raw * exact;
  }
  return std::llround(value.value * multiplier_);
}

void Event::count(const hwtap_value& value, hwtap_status status) noexcept {
  if (status == HWTAP_OK && has_last_ && HWTAP_RUN(last_.sequence) == HWTAP_RUN(value.sequence) &&
      value.raw != last_.raw)
    total_ += whole(value) - whole(last_);
  has_last_ = status == HWTAP_OK;
  last_ = value;
}

// The ring has what was counted before a value was lost, or since it came back.
void Event::count_history(std::uint64_t until) noexcept {
  std::size_t found = 1;
  for (std::uint64_t cursor = last_.sequence; cursor != 0 && cursor < until && found == 1;) {
    hwtap_value value;
    hwtap_status status = HWTAP_STALE;
    hwtap_read_since(reader_, &metric_, 1, &cursor, &value, &status, 1, &found, nullptr);
    if (found == 1 && value.sequence < until) count(value, status);
  }
}

long long Event::read() noexcept {
  hwtap_value value;
  hwtap_status status = hwtap_read(reader_, metric_, &value);
  if (!is_counter_ && std::abs(value.value) * multiplier_ >= 0x1p63) status = HWTAP_UNAVAILABLE;
  if (status != HWTAP_OK) complain_once(complaint_);
  if (!is_counter_) return status == HWTAP_OK ? static_cast<long long>(whole(value)) : -1;
  if (status != HWTAP_OK || !has_last_) count_history(value.sequence + (status != HWTAP_OK));
  count(value, status);
  return static_cast<long long>(total_);
}

}  // namespace hwtap::papi

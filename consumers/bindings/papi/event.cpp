#include "consumers/bindings/papi/event.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <string_view>

#include "base/text.hpp"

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

void Event::connect(const hwtap_reader* reader, hwtap_metric metric, const hwtap_description& description) {
  reader_ = reader;
  metric_ = metric;
  is_counter_ = description.kind == HWTAP_COUNTER;
  scale_ = description.scale;
  multiplier_ = 1;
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
               " has no live value, or one too large, so it reads -1, or as a counter may lack counts. Run "
               "hwtap doctor.\n";
  last_live_ = {};
  connected_.store(true, std::memory_order_release);
}

// The value in the event's whole unit, exact to all 64 bits where the numbers allow.
std::uint64_t Event::whole(const hwtap_value& value) const noexcept {
  const double factor = scale_ * multiplier_;
  if (factor >= 1 && factor < 0x1p53 && static_cast<double>(value.raw) * scale_ == value.value) {
    const auto exact = static_cast<std::uint64_t>(factor);
    if (static_cast<double>(exact) == factor) return value.raw * exact;
  }
  return std::llround(value.value * multiplier_);
}

// The engine's total never falls, so one run's values may be subtracted across samples that have none.
void Event::count(const hwtap_value& value, hwtap_status status) noexcept {
  cursor_ = value.sequence;
  if (status == HWTAP_STALE) return;
  const bool is_same_run = HWTAP_RUN(last_live_.sequence) == HWTAP_RUN(value.sequence);
  if (status != HWTAP_OK || (last_live_.sequence != 0 && !is_same_run)) {
    ++losses_;
    complain_once(complaint_);
  }
  if (status != HWTAP_OK) return;
  if (last_live_.sequence != 0 && is_same_run && value.raw != last_live_.raw)
    total_ += whole(value) - whole(last_live_);
  last_live_ = value;
}

// Counts the samples since the last read, since the ring shows which had no value, and what was counted
// around them.
void Event::count_history(std::uint64_t until) noexcept {
  std::size_t found = 1;
  for (std::uint64_t cursor = cursor_; cursor != 0 && cursor + 1 < until && found == 1;) {
    hwtap_value value;
    hwtap_status status = HWTAP_STALE;
    hwtap_read_since(reader_, &metric_, 1, &cursor, &value, &status, 1, &found, nullptr);
    if (found == 1 && value.sequence < until) count(value, status);
  }
}

Event::Level Event::level() noexcept {
  if (!is_connected()) return {total_, false, losses_};
  hwtap_value value;
  hwtap_status status = hwtap_read(reader_, metric_, &value);
  if (!is_counter_ && std::abs(value.value) * multiplier_ >= 0x1p63) status = HWTAP_UNAVAILABLE;
  const bool is_live = status == HWTAP_OK;
  if (!is_live) complain_once(complaint_);
  if (!is_counter_) return {is_live ? whole(value) : 0, is_live};
  if (!is_live || value.sequence != last_live_.sequence) {
    count_history(value.sequence + (status == HWTAP_STALE));
    count(value, status);
  }
  return {total_, is_live, losses_};
}

void Event::start() noexcept {
  start_ = level();
  if (start_.is_live) return;
  // What shows when the value returns may have been counted before the start.
  last_live_ = {};
  ++losses_;
}

long long Event::read() noexcept {
  const Level now = level();
  if (!is_connected()) return kNoValue;
  if (!is_counter_) return now.is_live ? static_cast<long long>(now.number) : kNoValue;
  const bool is_whole = now.is_live && start_.is_live && now.losses == start_.losses;
  return now.number == start_.number && !is_whole ? kNoValue
                                                  : static_cast<long long>(now.number - start_.number);
}

}  // namespace hwtap::papi

#include "consumers/display/observer.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <thread>

#include "consumers/api/reads.hpp"

namespace hwtap::display {
namespace {

using namespace std::chrono_literals;

constexpr std::int64_t kFirstWindowNs = 1'000'000'000;

// Raw values are subtracted first, so that a large total costs the difference no digits.
std::optional<double> change(const hwtap_value& from, const hwtap_value& to, double scale) {
  if (std::isnan(from.value) || std::isnan(to.value) || to.raw < from.raw) return std::nullopt;
  return static_cast<double>(to.raw - from.raw) * scale;
}

}  // namespace

std::vector<Observation> Observer::observe(const std::vector<hwtap_metric>& metrics) {
  std::vector<Observation> observations(metrics.size());
  std::map<std::string_view, std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < metrics.size(); ++i) {
    observations[i].entry = &reader_.describe(metrics[i]);
    groups[observations[i].entry->group].push_back(i);
  }
  for (const auto& [name, members] : groups) {
    // In pairs: a metric, then its divisor or itself again.
    std::vector<hwtap_metric> handles;
    for (const std::size_t i : members) {
      const hwtap_metric divisor = observations[i].entry->divisor;
      handles.insert(handles.end(), {metrics[i], divisor != 0 ? divisor : metrics[i]});
    }
    std::vector<hwtap_value> values(handles.size());
    std::vector<hwtap_status> statuses(handles.size());
    api::read_group(reader_.bindings(), handles, {values.data(), statuses.data()});
    const std::int64_t now_ns = monotonic_ns();
    for (std::size_t k = 0; k < members.size(); ++k) {
      Observation& observation = observations[members[k]];
      observation.value = values[2 * k];
      observation.status = statuses[2 * k];
      if (observation.status == HWTAP_UNAVAILABLE) {
        observation.cause = api::latest_cause(*reader_.bindings().find(handles[2 * k]));
      }
      if (observation.value.sequence != 0) observation.age_ns = now_ns - observation.value.time_ns;
      if (observation.entry->metric.kind == shm::Kind::counter) {
        follow(handles[2 * k], {values[2 * k], values[2 * k + 1]}, observation);
      }
    }
  }
  return observations;
}

std::optional<Observer::Point> Observer::from_history(hwtap_metric metric, hwtap_metric divisor,
                                                      std::int64_t time_ns) const {
  const std::array handles{metric, divisor != 0 ? divisor : metric};
  std::array<hwtap_value, 4> values{};
  api::read_around(reader_.bindings(), handles, time_ns, {values.data(), nullptr});
  if (!std::isnan(values[0].value)) return Point{values[0], values[1]};
  if (!std::isnan(values[2].value)) return Point{values[2], values[3]};
  return std::nullopt;
}

std::optional<Observer::Point> Observer::at_sequence(hwtap_metric metric, hwtap_metric divisor,
                                                     std::uint64_t sequence) const {
  const std::array handles{metric, divisor != 0 ? divisor : metric};
  std::array<hwtap_value, 2> values{};
  std::uint64_t cursor = sequence - 1;
  api::Progress progress;
  api::read_since(reader_.bindings(), handles, cursor, {values.data(), nullptr}, 1, progress);
  return values[0].sequence == sequence ? std::optional(Point{values[0], values[1]}) : std::nullopt;
}

void Observer::follow(hwtap_metric metric, const Point& now, Observation& observation) {
  // A saturated counter has no rate: it is stuck, not idle.
  if (observation.status != HWTAP_OK) return void(trends_.erase(metric));
  const api::Entry& entry = *observation.entry;
  Trend& trend = trends_[metric];
  if (trend.entry != &entry || HWTAP_RUN(trend.last.value.sequence) != HWTAP_RUN(now.value.sequence)) {
    trend = {&entry, from_history(metric, entry.divisor, now.value.time_ns - kFirstWindowNs).value_or(now)};
  }
  const std::uint64_t first =
      api::unbroken_from(*reader_.bindings().find(metric), trend.last.value.sequence, now.value.sequence);
  if (first != trend.last.value.sequence)
    trend = {&entry, at_sequence(metric, entry.divisor, first).value_or(now)};
  const auto rise = change(trend.last.value, now.value, entry.metric.scale);
  if (rise && now.value.time_ns > trend.last.value.time_ns) {
    trend.rate = *rise / (static_cast<double>(now.value.time_ns - trend.last.value.time_ns) * 1e-9);
    trend.ratio.reset();
    if (entry.divisor != 0) {
      const auto base = change(trend.last.divisor, now.divisor, reader_.describe(entry.divisor).metric.scale);
      if (base > 0.0) trend.ratio = *rise / base.value_or(1);
    }
  }
  trend.last = now;
  trend.observed = true;
  observation.rate = trend.rate;
  observation.ratio = trend.ratio;
}

void Observer::forget_the_unobserved() {
  std::erase_if(trends_, [](const auto& known) { return !known.second.observed; });
  for (auto& [metric, trend] : trends_) trend.observed = false;
}

void Observer::await_rates(const std::vector<hwtap_metric>& metrics) {
  const auto deadline = std::chrono::steady_clock::now() + 1600ms;
  for (const hwtap_metric metric : metrics) {
    const api::Entry& entry = reader_.describe(metric);
    if (entry.metric.kind != shm::Kind::counter || entry.period > 1s) continue;
    // CPU times move in steps of 10 ms, so a shorter span gives rates that are far off.
    const auto samples = static_cast<std::uint64_t>(std::max<std::int64_t>(500ms / entry.period, 1));
    for (hwtap_value value{}; std::chrono::steady_clock::now() < deadline; std::this_thread::sleep_for(5ms)) {
      if (api::read_latest(reader_.bindings(), metric, value) != HWTAP_OK || value.sequence > samples) break;
    }
  }
}

}  // namespace hwtap::display

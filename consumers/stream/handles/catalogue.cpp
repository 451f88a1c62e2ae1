#include "consumers/stream/handles/catalogue.hpp"

#include <algorithm>
#include <tuple>

#include "base/text.hpp"
#include "consumers/stream/handles/failure.hpp"

namespace hwtap::stream {
namespace {

auto declared(const Entry& entry) {
  const shm::Metric& metric = entry.metric;
  return std::tie(entry.full_name, entry.group, entry.period, entry.rests, entry.history, entry.divisor,
                  metric.kind, metric.unit, metric.scale, metric.flags, metric.help, metric.bit_names,
                  metric.role, metric.device.kind, metric.device.key, metric.source);
}

void point_at_strings(Entry& entry) {
  for (const shm::Label& label : entry.metric.labels) {
    entry.label_keys.push_back(label.key.c_str());
    entry.label_values.push_back(label.value.c_str());
  }
  for (const std::string& name : entry.metric.bit_names) entry.bit_names.push_back(name.c_str());
}

}  // namespace

std::vector<hwtap_metric> Catalogue::add(const shm::Group& group, std::uint32_t history) {
  std::vector<hwtap_metric> handles;
  for (const shm::Metric& metric : group.metrics) {
    const auto [known, added] =
        by_identity_.try_emplace(shm::identity(metric.name, metric.labels), size() + 1);
    if (added) {
      handles_.emplace_back();
      by_name_[metric.name].push_back(known->second);
    }
    handles.push_back(known->second);
  }
  for (std::size_t i = 0; i < handles.size(); ++i) {
    const shm::Metric& metric = group.metrics[i];
    Entry entry{.metric = metric,
                .full_name = shm::full_name(metric),
                .group = group.name,
                .period = group.period,
                .rests = group.demand_period != std::chrono::nanoseconds::zero(),
                .history = history,
                .divisor = metric.divisor == shm::kNoDivisor ? 0 : handles[metric.divisor]};
    Handle& handle = handles_[handles[i] - 1];
    handle.present = true;
    // A restarted engine mostly declares what the last one did, and that costs no memory.
    if (handle.entry != nullptr && declared(*handle.entry) == declared(entry)) continue;
    point_at_strings(entries_.emplace_back(std::move(entry)));
    handle.entry = &entries_.back();
  }
  return handles;
}

void Catalogue::withdraw_all() {
  for (Handle& handle : handles_) handle.present = false;
}

const Entry& Catalogue::at(hwtap_metric handle) const {
  if (handle == 0 || handle > size()) {
    throw Failure(HWTAP_ERROR_ARGUMENT,
                  std::to_string(handle) + " is not a metric of this reader; use hwtap_find or hwtap_list");
  }
  return *handles_[handle - 1].entry;
}

std::vector<hwtap_metric> Catalogue::match(const Pattern& pattern) const {
  std::vector<hwtap_metric> found;
  const auto [first, last] = pattern.name_is_literal() ? by_name_.equal_range(pattern.name())
                                                       : std::pair(by_name_.begin(), by_name_.end());
  for (auto named = first; named != last; ++named) {
    if (!pattern.matches_name(named->first)) continue;
    for (const hwtap_metric handle : named->second) {
      if (handles_[handle - 1].present && pattern.matches_labels(at(handle).metric.labels)) {
        found.push_back(handle);
      }
    }
  }
  std::ranges::sort(found);
  return found;
}

hwtap_metric Catalogue::exact(const Pattern& pattern) const {
  const auto identity = pattern.identity();
  const auto known = identity ? by_identity_.find(*identity) : by_identity_.end();
  return known != by_identity_.end() && handles_[known->second - 1].present ? known->second : 0;
}

std::string Miss::text() const {
  return "no metric matches " + quote(pattern) + (advice.empty() ? ": " + cause : "; " + advice);
}

Miss Catalogue::explain_miss(const Pattern& pattern, const std::vector<shm::Source>& sources) const {
  const std::string& text = pattern.text();
  std::vector<std::string> names;
  std::vector<std::string> with_that_name;
  for (const auto& [name, handles] : by_name_) {
    const bool matches = pattern.matches_name(name);
    for (const hwtap_metric handle : handles) {
      if (!handles_[handle - 1].present) continue;
      if (names.empty() || names.back() != name) names.push_back(name);
      if (matches) with_that_name.push_back(at(handle).full_name);
    }
  }
  if (!with_that_name.empty()) {
    return {text, "none has those labels; the nearest is " + nearest(pattern.text(), with_that_name)[0]};
  }
  const std::string wanted = pattern.name().substr(0, pattern.name().find_first_of(".*"));
  if (wanted == "gpu" && std::ranges::count(names, "gpu.power") == 0) {
    std::vector<std::string> reasons;
    for (const shm::Source& source : sources) {
      if (!shm::publishes(source.name, wanted)) continue;
      if (source.state == shm::SourceState::starting) return {text, source.name + " is still starting"};
      if (source.reason.empty()) continue;
      reasons.push_back(printable(source.reason));
    }
    if (!reasons.empty()) return {text, join(reasons, "; ")};
  }
  for (const shm::Source& source : sources) {
    if (source.name != wanted) continue;
    if (source.state == shm::SourceState::absent || source.state == shm::SourceState::off) {
      return {text, printable(source.reason)};
    }
    if (source.state == shm::SourceState::starting) return {text, "its first read has not returned yet"};
    if (wanted == pattern.name()) return {text, "", "for the whole source, write '" + wanted + ".*'"};
  }
  if (names.empty()) return {text, "the engine has no metrics"};
  return {text, "",
          "the nearest name is " + printable(nearest(pattern.name(), names)[0]) +
              ", and `hwtap list` shows them all"};
}

}  // namespace hwtap::stream

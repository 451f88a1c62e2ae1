#include "engine/publish/packed_metrics.hpp"

#include <algorithm>
#include <string_view>
#include <tuple>
#include <unordered_map>

namespace hwtap::engine {
namespace {

bool have_one_form(const shm::Metric& a, const shm::Metric& b) {
  const auto all_but_labels = [](const shm::Metric& metric) {
    // A binding names every member, so this stops compiling when Metric gains one.
    const auto& [name, labels, kind, unit, scale, flags, help, bit_names, divisor, role, device, source] =
        metric;
    return std::tie(name, kind, unit, scale, flags, help, bit_names, divisor, role, device.kind, device.key,
                    source);
  };
  return all_but_labels(a) == all_but_labels(b) &&
         std::ranges::equal(a.labels, b.labels, {}, &shm::Label::key, &shm::Label::key);
}

}  // namespace

PackedMetrics::PackedMetrics(std::span<const Field> fields) {
  // Only a name's latest forms are tried, which bounds the time if each of its metrics has its own.
  constexpr std::size_t kMostTried = 16;
  std::unordered_map<std::string_view, std::vector<std::uint32_t>> forms_by_name;
  form_of_.reserve(fields.size());
  for (const Field& field : fields) {
    std::vector<std::uint32_t>& named = forms_by_name[field.metric.name];
    const auto tried = std::span(named).last(std::min(named.size(), kMostTried));
    const auto found = std::ranges::find_if(
        tried, [&](std::uint32_t form) { return have_one_form(forms_[form], field.metric); });
    if (found != tried.end()) {
      form_of_.push_back(*found);
    } else {
      form_of_.push_back(named.emplace_back(static_cast<std::uint32_t>(forms_.size())));
      for (shm::Label& label : forms_.emplace_back(field.metric).labels) label.value.clear();
    }
    for (const shm::Label& label : field.metric.labels) {
      values_ += label.value;
      value_bytes_.push_back(static_cast<std::uint32_t>(label.value.size()));
    }
  }
  forms_.shrink_to_fit();
  values_.shrink_to_fit();
  value_bytes_.shrink_to_fit();
}

std::vector<shm::Metric> PackedMetrics::unpacked() const {
  std::vector<shm::Metric> metrics;
  metrics.reserve(size());
  std::string_view values = values_;
  auto bytes = value_bytes_.begin();
  for (const std::uint32_t form : form_of_) {
    for (shm::Label& label : metrics.emplace_back(forms_[form]).labels) {
      label.value = values.substr(0, *bytes);
      values.remove_prefix(*bytes++);
    }
  }
  return metrics;
}

}  // namespace hwtap::engine

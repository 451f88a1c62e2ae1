#include "consumers/analysis/summary.hpp"

#include <charconv>

#include "base/text.hpp"

namespace hwtap::analysis {

bool is_on(const shm::Metric& metric, const std::set<unsigned>& cpus) {
  const std::string_view label = shm::label_of(metric, "cpu");
  unsigned cpu = 0;
  return std::from_chars(label.begin(), label.end(), cpu).ec != std::errc() || cpus.empty() ||
         cpus.contains(cpu);
}

std::string device_of(const shm::Metric& metric) {
  const auto label = [&](const char* key) { return escaped_name(shm::label_of(metric, key)); };
  const auto with = [&](const std::string& first, const char* before, const char* key, const char* after) {
    return label(key).empty() ? first : first + before + label(key) + after;
  };
  if (!label("gpu").empty()) return with("GPU " + label("gpu"), " (", "pci", ")");
  if (!label("card").empty()) return with("FPGA " + label("card"), " (", "pci", ")");
  if (!label("cpu").empty()) return "CPU " + label("cpu");
  if (!label("node").empty()) return "node " + label("node");
  for (const char* key : {"device", "chip", "pci", "zone", "path"}) {
    if (!label(key).empty()) return with(label(key), " port ", "port", "");
  }
  return "";
}

}  // namespace hwtap::analysis

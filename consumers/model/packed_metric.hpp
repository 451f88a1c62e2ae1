// A metric's name, labels and unit in one string. A saved summary may have a million metrics, and packed they
// take a third of the memory.
#pragma once

#include "shm/metric.hpp"

namespace hwtap::model {

class PackedMetric {
 public:
  // `device` is a name for the device, where the labels do not tell it.
  PackedMetric(const shm::Metric& metric, const std::string& device)
      : kind(metric.kind), flags(metric.flags) {
    pack(metric.unit);
    pack(device);
    pack(metric.name);
    for (const shm::Label& label : metric.labels) {
      pack(label.key);
      pack(label.value);
    }
    texts_.shrink_to_fit();
  }

  shm::Metric unpacked() const {
    std::string_view rest = texts_;
    shm::Metric metric{.kind = kind, .unit = std::string(unpack(rest)), .flags = flags};
    unpack(rest);
    metric.name = unpack(rest);
    while (!rest.empty()) metric.labels.push_back({std::string(unpack(rest)), std::string(unpack(rest))});
    metric.device = shm::device_by_labels(metric.labels);
    return metric;
  }

  std::string_view unit() const {
    std::string_view rest = texts_;
    return unpack(rest);
  }

  std::string_view device() const {
    std::string_view rest = texts_;
    unpack(rest);
    return unpack(rest);
  }

  std::size_t bytes() const { return texts_.size(); }

  shm::Kind kind;
  std::uint16_t flags;

 private:
  // Each text is its length in digits, a colon, and its bytes.
  void pack(const std::string& text) { texts_.append(std::to_string(text.size())).append(":").append(text); }

  static std::string_view unpack(std::string_view& rest) {
    std::size_t size = 0;
    for (; rest[0] != ':'; rest.remove_prefix(1)) size = 10 * size + (rest[0] - '0');
    const std::string_view text = rest.substr(1, size);
    rest.remove_prefix(1 + size);
    return text;
  }

  std::string texts_;
};

}  // namespace hwtap::model

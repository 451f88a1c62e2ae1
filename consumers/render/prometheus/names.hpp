// A metric's name and unit as Prometheus's conventions have them.
#pragma once

#include "shm/metric.hpp"

namespace hwtap::prometheus {

struct Naming {
  std::string stem;  // "hwtap_net_rx"
  std::string unit;  // "_bytes"
  std::string end;   // "_total"
  double factor = 1;

  std::string name(const std::string& middle = "") const { return stem + middle + unit + end; }
};

Naming naming_of(const shm::Metric& metric);
std::string label_name(std::string_view key);

}  // namespace hwtap::prometheus

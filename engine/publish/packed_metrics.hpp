// A group's metrics, as the engine keeps them for the next segment. A large machine has tens of thousands
// that differ only in their labels' values, so all else is stored once, and each then takes some 30 bytes and
// not 500.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/probe/field.hpp"

namespace hwtap::engine {

class PackedMetrics {
 public:
  PackedMetrics() = default;
  explicit PackedMetrics(std::span<const Field> fields);

  std::size_t size() const noexcept { return form_of_.size(); }

  // The metric at that position, with its labels' values left empty.
  const shm::Metric& form(std::size_t index) const noexcept { return forms_[form_of_[index]]; }

  std::vector<shm::Metric> unpacked() const;

 private:
  std::vector<shm::Metric> forms_;
  std::vector<std::uint32_t> form_of_;  // by metric
  std::string values_;                  // of every label of every metric, in order
  std::vector<std::uint32_t> value_bytes_;
};

}  // namespace hwtap::engine

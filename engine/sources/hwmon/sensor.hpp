// One file of a sensor chip, <type><channel>_<item>: its metric, and which of its numbers are no reading.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/probe/attributes.hpp"

namespace hwtap::engine::hwmon {

struct SensorType;

struct Sensor {
  const SensorType* type;
  std::string channel;
  std::string item;  // empty for the reading itself

  bool is_limit() const;
};

// Parses a file's name. Returns nothing for a file that is not sampled.
std::optional<Sensor> sensor_of(const std::string& file);

// `files` lists all of the chip's files. Returns nothing if the sensor's unit cannot be known.
std::optional<Attribute> attribute_of(const Path& file, const Sensor& sensor, const std::string& chip,
                                      shm::Labels labels, const std::vector<Path>& files);

}  // namespace hwtap::engine::hwmon

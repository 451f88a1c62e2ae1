// The way to write a source for files that hold one value each, as sysfs attributes do: list the files and
// their metrics in an AttributeGroup, and pass it to plan_attributes().
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/probe/discovery_context.hpp"

namespace hwtap::engine {

struct Attribute {
  Path path;
  Field field;

  // Replaces parse_number(), for a file whose text is not just a number or that has codes for no value.
  std::function<Reading(std::string_view text)> decode;

  // A file that reads 1 when this attribute's value is not to be trusted.
  Path fault;

  // For an info metric: the key of the label that takes the file's text.
  std::string text_label;

  // For a counter: after this long between two readings, or after a suspend, it may have wrapped unseen.
  Duration longest_gap = Duration::max();
};

// Bounds a link's counters by its speed, which can change while the engine runs.
struct SpeedBound {
  std::function<std::uint64_t()> speed;  // asked after each sample; 0 while it is unknown
  double (*most_per_second)(const Field& counter, std::uint64_t speed);
};

// Attributes that are read together, at one period.
struct AttributeGroup {
  std::string name;
  std::vector<Attribute> attributes;
  MetricSink::Scope scope = MetricSink::Scope::mixed;

  // These four are passed on to the Plan.
  Duration minimum_period;
  int slowdown = 1;
  bool leisurely = false;
  Blocking blocking = Blocking::in_files;

  // If set, a file that is missing stays in the group, and is opened again when it returns.
  bool files_come_and_go = false;

  // A device's power/runtime_status. While the device sleeps no other file is read, since a read would wake
  // it.
  Path power_state;

  // Applies to the counters that have no bound of their own.
  std::optional<SpeedBound> speed_bound;
};

// Plans a probe for the attributes whose files exist.
void plan_attributes(DiscoveryContext& context, AttributeGroup group);

}  // namespace hwtap::engine

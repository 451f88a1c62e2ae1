// A group of sysfs files with one value each.
#pragma once

#include <functional>

#include "engine/probe/discovery_context.hpp"

namespace hwtap::engine {

struct Attribute {
  Path path;
  Field field;

  // For a file whose text is not just a number, or whose number needs a second look.
  std::function<Reading(std::string_view text)> decode;

  // A file that reads 1 when this one is not to be trusted.
  Path fault;

  // For an info metric: the label that takes the file's text.
  std::string text_label;

  // For a counter: past this time between readings, or a suspend, it may have wrapped unseen.
  Duration longest_gap = Duration::max();
};

struct AttributeGroup {
  std::string name;
  std::vector<Attribute> attributes;
  Duration minimum_period;
  int slowdown = 1;
  bool leisurely = false;

  // A file that is missing stays in the group, and is opened again when it returns.
  bool files_come_and_go = false;

  // A device's power/runtime_status. Unless it is awake, no other file is read, since a read would wake it.
  Path power_state;
};

// Plans a probe for those attributes whose files exist.
void plan_attributes(DiscoveryContext& context, AttributeGroup group);

}  // namespace hwtap::engine

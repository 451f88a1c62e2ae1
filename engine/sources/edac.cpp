// Memory errors, for each controller and each of its modules or rows. A write to reset_counters zeroes them.
#include "engine/probe/attributes.hpp"
#include "engine/probe/sensor_limits.hpp"

namespace hwtap::engine {
namespace {

// Each error takes an interrupt or a poll, which may report some thousands at once.
constexpr Wrap kErrorCount = kMayWrap32.at_most(1e6);

// The counts are 32 bits wide, and all ones is a driver's -1.
Reading error_count(std::string_view text) { return possible_count(parse_number(text), UINT32_MAX - 1); }

void add_counts(AttributeGroup& group, const Path& directory, const std::string& file_prefix,
                const std::string& name_prefix, const std::string& suffix, const shm::Labels& labels) {
  // Modules and rows repeat their controller's counts, and the controller's own include those in no known
  // module. So only the controller's own have a role.
  const std::uint16_t flags = name_prefix.empty() ? shm::kDisturbance : shm::kNoFlags;
  const Role role = name_prefix.empty() && suffix == "_count" ? Role::memory_errors : Role::none;
  for (const std::string kind : {"ce", "ue"}) {
    group.attributes.push_back(
        {directory / (file_prefix + kind + suffix),
         {{.name = "edac." + name_prefix + kind + suffix,
           .labels = labels,
           .kind = Kind::counter,
           .flags = flags,
           .help = std::string(kind == "ce" ? "Corrected" : "Uncorrected") + " memory errors" +
                   (suffix == "_count" ? "" : " in no known module"),
           .role = role},
          kErrorCount},
         error_count});
  }
}

}  // namespace

void discover_edac(DiscoveryContext& context) {
  for (const Path& controller : context.look_in("sys/devices/system/edac/mc", "mc[0-9]*")) {
    const shm::Label own{"mc", controller.filename().native().substr(2)};
    if (!context.filter().wants({own.value, controller.filename()})) continue;
    AttributeGroup group{.name = "edac." + own.value,
                         .minimum_period = std::chrono::milliseconds(100),
                         .leisurely = true,
                         .blocking = kQuickFiles};
    add_counts(group, controller, "", "", "_count", {own});
    add_counts(group, controller, "", "", "_noinfo_count", {own});
    for (const Path& module : list(controller, "[dr][ia][mn][mk][0-9]*")) {  // dimmN or rankN
      shm::Labels labels{own, {"dimm", module.filename().native().substr(4)}};
      if (const std::string label = text_of(module / "dimm_label"); !label.empty())
        labels.push_back({"label", label});
      add_counts(group, module, "dimm_", "dimm_", "_count", labels);
    }
    for (const Path& row : list(controller, "csrow[0-9]*")) {
      add_counts(group, row, "", "csrow_", "_count", {own, {"csrow", row.filename().native().substr(5)}});
    }
    plan_attributes(context, std::move(group));
  }
}

}  // namespace hwtap::engine

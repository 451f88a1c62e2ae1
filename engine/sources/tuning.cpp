// Settings that decide how steady a machine is, and that may be changed while it runs.
#include "engine/probe/attributes.hpp"
#include "engine/probe/sensor_limits.hpp"

namespace hwtap::engine {

void discover_tuning(DiscoveryContext& context) {
  const Path system = context.root / "sys/devices/system";
  context.absence = "this machine has none of the files in " + system.native();
  constexpr ValueRange kOffOrOn{0, 1};
  Attribute boost{
      system / "cpu/cpufreq/boost",
      {{.name = "tuning.boost", .help = "1 if CPUs may run above their base clock"}, {}, kOffOrOn}};
  if (const Path inverse = system / "cpu/intel_pstate/no_turbo"; present(inverse)) {
    boost.path = inverse;
    boost.decode = [](std::string_view text) {
      const Reading off = possible_count(parse_number(text), 1);
      return Reading{off.raw == 0, off.cause};
    };
  }
  plan_attributes(context,
                  {.name = "tuning",
                   .attributes = {boost,
                                  {system / "cpu/smt/active",
                                   {{.name = "tuning.smt_active", .help = "1 if any core runs two threads"},
                                    {},
                                    kOffOrOn}},
                                  {.path = system / "clocksource/clocksource0/current_clocksource",
                                   .field = {{.name = "tuning.clocksource",
                                              .kind = Kind::info,
                                              .help = "The kernel's clock source"}},
                                   .text_label = "name"}},
                   .minimum_period = std::chrono::milliseconds(100),
                   .leisurely = true,
                   .blocking = kQuickFiles});
}

}  // namespace hwtap::engine

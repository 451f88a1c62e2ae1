// The Engine page: what the engine itself costs.
#include "base/text.hpp"
#include "consumers/render/units.hpp"
#include "consumers/tools/top/pages.hpp"

namespace hwtap::top {

void draw_engine(Snapshot& snapshot, Page& page) {
  const Readings whole = snapshot.read("engine.cpu_time");
  page.line()
      .heading("Engine")
      .figure(whole.sum({}), "seconds/s")
      .text("of one CPU")
      .spark(whole.history({{}}));
  page.line().headings({{"GROUP", 20 + std::min(page.spare_columns(), 20)},
                        {"LANE", 8},
                        {"PERIOD", -8},
                        {"READ", -8},
                        {"OF TIME", -8},
                        {"LATE", -8},
                        {"MISSED", -6},
                        {"ERRORS", -6}});
  page.pin();
  for (const Device& group : snapshot.devices("engine.*{group=*}", "group")) {
    const Readings costs = snapshot.read(group);
    const stream::Observation* lane = costs.first(".lane");
    if (lane == nullptr) continue;
    page.line()
        .text(escaped_name(group.key), 20 + std::min(page.spare_columns(), 20))
        .text(lane->has_value() ? render::readable(lane->entry->metric, lane->value) : "", 8)
        .figure(costs.sum(".period"), "seconds", -8)
        .figure(costs.ratio(".read_time"), "seconds", -8)
        .figure(costs.sum(".read_time"), "seconds/s", -8)
        .figure(costs.ratio(".lateness"), "seconds", -8)
        .figure(costs.total(".missed_ticks"), "count", -6)
        .figure(costs.total(".errors"), "count", -6);
  }
}

}  // namespace hwtap::top

// What the engine itself costs.
#include "base/text.hpp"
#include "consumers/render/units.hpp"
#include "consumers/tools/top/pages.hpp"

namespace hwtap::top {

void draw_engine(const Context& context) {
  auto& [snapshot, page, card] = context;
  const View whole = snapshot.look("engine.cpu_time");
  page.line()
      .heading("Engine")
      .figure(whole.sum({}), "seconds/s")
      .text("of one CPU")
      .tab(kSparkColumn)
      .spark(whole.history({{}}, Line::kSparkCells));
  page.line()
      .heading("GROUP", 20 + std::min(page.spare_columns(), 20))
      .heading("LANE", 8)
      .heading("PERIOD", -8)
      .heading("READ", -8)
      .heading("OF TIME", -8)
      .heading("LATE", -8)
      .heading("MISSED", -6)
      .heading("ERRORS", -6);
  page.pin();
  for (const Device& group : snapshot.devices("engine.*{group=*}", "group")) {
    const View costs = snapshot.look(group);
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

// The node at a glance. Headlines and disturbances come from the catalogue's flags, so any source can add to
// them.
#include <algorithm>
#include <cmath>

#include "consumers/display/units.hpp"
#include "consumers/top/pages.hpp"

namespace hwtap::top {
namespace {

using display::Observation;

constexpr std::size_t kMostDisturbances = 8;

void draw_host(Snapshot& snapshot, Page& page) {
  if (const View times = snapshot.look("cpu.total_time"); !times.all().empty()) {
    const Figure all = times.sum({});
    page.line()
        .heading("CPU", kName)
        .bar(busy_share(times), kBar)
        .figure(busy_share(times), "share")
        .tab(kSparkColumn)
        .spark(busy_history(times, std::round(all.number.value_or(1))), 1);
    Line& modes = page.line().tab(kName + 1);
    for (const char* mode : {"user", "system", "iowait", "steal"})
      modes.item(mode, times.sum({"", mode}) / all, "share");
    const View counts = snapshot.look("cpu.*", shm::kHeadline);
    page.line()
        .tab(kName + 1)

        .item("switches", counts.sum(".ctxt"), "/s")
        .item("interrupts", counts.sum(".intr"), "/s");
  }
  if (const View memory = snapshot.look("memory.Mem*"); !memory.all().empty()) {
    const Figure total = memory.sum(".MemTotal");
    const char* unused = memory.first(".MemAvailable") != nullptr ? ".MemAvailable" : ".MemFree";
    // lxcfs can show more available than there is.
    const auto all_but = [&](Figure left) {
      return left.number > total.number && total.number ? Figure{} : total - left;
    };
    const Figure used = all_but(memory.sum(unused));
    History history = memory.history({unused}, Line::kSparkCells);
    for (auto& level : history) level = all_but({level}).number;
    page.line()
        .heading("Memory", kName)
        .bar(used / total, kBar)
        .figure(used, "bytes")
        .text("of")
        .figure(total, "bytes")
        .tab(kSparkColumn)
        .spark(history, total.number.value_or(0));
  }
  if (const View stalls = snapshot.look("pressure.total{kind=some}"); !stalls.all().empty()) {
    Line& line = page.line().heading("Stalled", kName);
    for (const char* resource : {"cpu", "memory", "io"})
      line.item(resource, stalls.sum({"", resource}), "share");
  }
}

struct Way {
  const char* word;
  const char* metric;
};

void draw_traffic(Page& page, const char* name, const View& devices, Way in, Way out) {
  const View view = devices.counted_once();
  if (view.all().empty()) return;
  page.line()
      .heading(name, kName)
      .item(in.word, view.sum(in.metric), "bytes/s")
      .item(out.word, view.sum(out.metric), "bytes/s")
      .tab(kSparkColumn)
      .spark(view.history({in.metric, out.metric}, Line::kSparkCells));
}

void draw_power(Snapshot& snapshot, Page& page) {
  const View parts = snapshot.look("*", shm::kEnergyPart);
  if (parts.all().empty()) return;
  Line& line = page.line().heading("Power", kName);
  std::vector<std::string> sources;
  for (const Observation* seen : parts.all()) {
    const std::string& name = seen->entry->metric.name;
    const std::string source = name.substr(0, name.find('.'));
    if (std::ranges::count(sources, source) == 0) sources.push_back(source);
  }
  for (const std::string& source : sources) {
    line.text(source, 0, Style::faint)
        .figure(snapshot.look(source + ".*", shm::kEnergyPart).sum({}), "watts")
        .text("");
  }
  line.tab(kSparkColumn).spark(parts.history({{}}, Line::kSparkCells));
}

void draw_metric(Page& page, const Observation& seen, Style style) {
  const shm::Metric& metric = seen.entry->metric;
  Line& line = page.line().text(seen.entry->full_name, 58 + std::min(page.spare_columns(), 40));
  if (metric.kind == shm::Kind::counter && seen.rate) {
    line.text(display::readable_rate(*seen.rate, metric.unit), 0, style);
  } else if (metric.kind != shm::Kind::counter && seen.has_value()) {
    line.text(display::readable(metric, seen.value), 0, style);
  } else {
    line.figure({std::nullopt, seen.status == HWTAP_STALE}, "");
  }
}

// A time counts from a twentieth, since there is always some.
double severity(const Observation& seen) {
  const shm::Metric& metric = seen.entry->metric;
  if (metric.kind != shm::Kind::counter) return seen.has_value() && seen.value.raw != 0 ? 1 : 0;
  const double rate = seen.rate.value_or(0);
  return metric.unit == "seconds" ? (rate >= 0.05 ? rate : 0) : std::min(rate, 1.0);
}

void draw_disturbances(Snapshot& snapshot, Page& page) {
  std::vector<const Observation*> found = snapshot.look("*", shm::kDisturbance).all();
  std::erase_if(found, [](const Observation* seen) { return severity(*seen) == 0; });
  if (found.empty()) return;
  std::ranges::stable_sort(found, std::greater(), [](const Observation* seen) { return severity(*seen); });
  page.line();
  Line& title = page.line().heading("Holding work up");
  if (found.size() > kMostDisturbances) {
    title.text("(the first of " + std::to_string(found.size()) + ')', 0, Style::faint);
    found.resize(kMostDisturbances);
  }
  for (const Observation* seen : found) draw_metric(page, *seen, Style::warning);
}

void draw_other_headlines(Snapshot& snapshot, Page& page) {
  constexpr std::array kShown{"cpu.", "memory.", "pressure.", "net.", "disk.", "gpu.", "xrt.", "powercap."};
  Device others;
  for (const Device& all : snapshot.devices("*", "", shm::kHeadline)) {
    for (std::size_t i = 0; i < all.metrics.size(); ++i) {
      const auto is_its = [&](const char* source) { return all.entries[i]->metric.name.starts_with(source); };
      if (std::ranges::none_of(kShown, is_its)) others.metrics.push_back(all.metrics[i]);
    }
  }
  const View view = snapshot.look(others);
  if (!view.all().empty()) page.line();
  for (const Observation* seen : view.all()) draw_metric(page, *seen, Style::plain);
}

}  // namespace

void draw_overview(const Context& context) {
  auto& [snapshot, page, card] = context;
  draw_host(snapshot, page);
  draw_traffic(page, "Network", snapshot.look("net.?x_bytes", shm::kHeadline), {"in", ".rx_bytes"},
               {"out", ".tx_bytes"});
  draw_traffic(page, "Disks", snapshot.look("disk.*_bytes", shm::kHeadline), {"read", ".read_bytes"},
               {"written", ".write_bytes"});
  draw_power(snapshot, page);
  list_gpus(context);
  list_fpgas(context);
  draw_disturbances(snapshot, page);
  draw_other_headlines(snapshot, page);
  if (page.lines().empty())
    page.line().text("Nothing here belongs in an overview; `hwtap list` shows what there is.");
}

}  // namespace hwtap::top

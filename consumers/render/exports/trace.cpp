#include "consumers/render/exports/trace.hpp"

namespace hwtap::render {

void TraceSink::group(const shm::Group& group) {
  table_.add(group);
  while (counters_.size() < table_.series().size()) {
    const shm::Metric& metric = table_.series()[counters_.size()].metric;
    const bool wanted = metric.kind != shm::Kind::info && chooses(patterns_, metric);
    const std::string unit = metric.unit + (metric.kind == shm::Kind::counter ? "/s" : "");
    counters_.push_back({wanted ? shm::full_name(metric) : "", unit.empty() ? "value" : unit});
  }
}

// A track holds a value until the next one, so a rate goes at its interval's start, and repeats are dropped.
void TraceSink::sample(const Sample& sample) {
  const stream::LastSample& last = table_.last_of(sample.group);
  for (std::size_t i = 0; i < sample.raw.size(); ++i) {
    Counter& counter = counters_[last.series[i]];
    const shm::Metric& metric = last.group.metrics[i];
    const auto set = [&](std::int64_t time_ns, double value) {
      if (std::exchange(counter.last, value) != value) write_value(counter, time_ns, value);
    };
    if (counter.name.empty()) continue;
    if (!has_value(sample.causes[i])) {
      if (has_value(last.causes[i])) write_instant(sample.end_ns, counter.name + " has no value");
    } else if (metric.kind != shm::Kind::counter) {
      set(sample.end_ns, value_of(metric, sample.raw[i]));
    } else if (last.leads_to(sample) && last.joins(sample, i)) {
      set(last.end_ns.value_or(0), last.rate(sample, i));
    }
  }
  if (sample.missed > 0)
    write_instant(sample.end_ns,
                  std::to_string(sample.missed) + " samples of " + last.group.name + " missed");
  table_.advance(sample);
}

}  // namespace hwtap::render

#include "consumers/analysis/run_fold.hpp"

#include <algorithm>

namespace hwtap::analysis {
namespace {

// Any count in an interval that reaches past the run's start or end may be from outside the run.
constexpr std::uint64_t kExactWithinOnePartIn = 100;

}  // namespace

void RunFold::sample(const Sample& sample) {
  const LastSample& last = table_.last_of(sample.group);
  if (sample.end_ns <= start_ns_ || closed_groups_.contains(sample.group)) return;
  if (sample.begin_ns >= end_ns_) closed_groups_.insert(sample.group);
  if (!last.leads_to(sample)) return;
  spans_.resize(table_.series().size());
  const std::int64_t from_ns = last.end_ns.value_or(0);
  const Overlap overlap{std::min(sample.end_ns, end_ns_) - std::max(from_ns, start_ns_), from_ns >= start_ns_,
                        sample.end_ns <= end_ns_};
  for (std::size_t column = 0; column < last.series.size(); ++column) {
    Span& span = spans_[last.series[column]];
    span.was_there |= last.causes[column] != shm::Cause::gone;
    const shm::Metric& metric = last.group.metrics[column];
    if (metric.kind != shm::Kind::counter) {
      if (overlap.time_ns > 0 && last.joins(sample, column)) span.totals.add(last, sample, column, overlap);
      continue;
    }
    const std::optional<CounterPoint> from = last.counted_from(sample, column);
    if (!from) continue;
    const std::int64_t inside_ns = std::min(sample.end_ns, end_ns_) - std::max(from->time_ns, start_ns_);
    if (inside_ns > 0) span.totals.add_change(last, *from, sample, column, inside_ns);
    const std::uint64_t change = sample.raw[column] - from->raw;
    span.raw_delta += change;
    span.delta += change_between(*from, {sample.end_ns, sample.raw[column]}, metric.scale);
    span.time_ns += sample.end_ns - from->time_ns;
    span.inside_ns += std::max<std::int64_t>(inside_ns, 0);
    if (inside_ns < sample.end_ns - from->time_ns) span.raw_at_edges += change;
    if (change != 0) span.one_scale &= metric.scale == table_.series()[last.series[column]].metric.scale;
  }
}

std::vector<Figures> RunFold::figures() const {
  std::vector<Figures> all;
  all.reserve(table_.series().size());
  const std::int64_t run_ns = end_ns_ - start_ns_;
  for (const Series& series : table_.series()) {
    Span span = all.size() < spans_.size() ? spans_[all.size()] : Span();
    const LastSample& last = table_.last_of(series.group);
    const std::int64_t last_ns = std::clamp(last.end_ns.value_or(0), start_ns_, end_ns_);
    const std::int64_t pending_ns = last.reaches(end_ns_) ? end_ns_ - last_ns : 0;
    if (series.metric.kind == shm::Kind::counter &&
        span.inside_ns + (has_value(last.causes[series.column]) ? pending_ns : 0) < run_ns)
      span.totals.lose_counts();
    Figures& figures = all.emplace_back(span.totals.figures(series, last, run_ns, pending_ns));
    // A device that vanished during the run is a gap in the evidence. One that had gone before it is not.
    figures.gone &= !span.was_there;
    if (series.metric.kind != shm::Kind::counter) {
      figures.estimate |= series.period_ns > run_ns;
      figures.within_is_estimate = figures.estimate;
    } else if (figures.known()) {
      figures.estimate |= series.period_ns > kSlowestExactNs;
      figures.within_is_estimate = figures.estimate;
      figures.estimate |= span.raw_at_edges > span.raw_delta / kExactWithinOnePartIn;
      figures.seconds = seconds_of(span.time_ns);
      figures.delta = span.one_scale ? static_cast<double>(span.raw_delta) * series.metric.scale : span.delta;
      figures.rate = figures.delta / figures.seconds;
      if (pending_ns > 0 && has_value(last.causes[series.column])) {
        figures.delta += figures.rate * seconds_of(pending_ns);
      } else if (span.one_scale) {
        figures.raw_delta = span.raw_delta;
      }
    }
  }
  return all;
}

}  // namespace hwtap::analysis

#include "consumers/analysis/run_fold.hpp"

#include <algorithm>

namespace hwtap::analysis {
namespace {

// Any count in an interval that reaches past the run's start or end may be from outside the run.
constexpr std::uint64_t kExactWithinOnePartIn = 100;

// A sample on request is as good as one at the edge itself if it came within this time, or within that part
// of the run.
constexpr std::int64_t kLeastSlackNs = 5'000'000;

}  // namespace

void RunFold::add_change(Span& span, CounterPoint from, const Sample& sample, std::size_t column) {
  const LastSample& last = table_.last_of(sample.group);
  const double scale = last.group.metrics[column].scale;
  const std::int64_t inside_ns = std::min(sample.end_ns, end_ns_) - std::max(from.time_ns, start_ns_);
  if (inside_ns > 0) span.totals.add_change(last, from, sample, column, inside_ns);
  const std::uint64_t change = sample.raw[column] - from.raw;
  span.raw_delta += change;
  span.delta += change_between(from, {sample.end_ns, sample.raw[column]}, scale);
  span.time_ns += sample.end_ns - from.time_ns;
  span.inside_ns += std::max<std::int64_t>(inside_ns, 0);
  if (change != 0) span.one_scale &= scale == table_.series()[last.series[column]].metric.scale;
  if (from.time_ns < start_ns_) span.opening.raw_change += change;
  if (from.time_ns <= start_ns_ && asked_ns_ != 0 && from.time_ns >= asked_ns_)
    span.opening.slack_ns = start_ns_ - from.time_ns;
  if (sample.end_ns > end_ns_) span.closing.raw_change += change;
  if (sample.begin_ns >= end_ns_ && sample.end_ns <= answered_ns_)
    span.closing.slack_ns = sample.begin_ns - end_ns_;
}

void RunFold::sample(const Sample& sample) {
  const LastSample& last = table_.last_of(sample.group);
  if (sample.end_ns <= start_ns_ || closed_groups_.contains(sample.group)) return;
  if (sample.begin_ns >= end_ns_) closed_groups_.insert(sample.group);
  if (!last.leads_to(sample)) return;
  spans_.resize(table_.series().size());
  const std::int64_t from_ns = last.end_ns.value_or(0);
  const Overlap overlap{std::min(sample.end_ns, end_ns_) - std::max(from_ns, start_ns_), from_ns >= start_ns_,
                        sample.end_ns <= end_ns_};
  const bool closes_on_request = sample.begin_ns >= end_ns_ && sample.end_ns <= answered_ns_;
  for (std::size_t column = 0; column < last.series.size(); ++column) {
    Span& span = spans_[last.series[column]];
    span.was_there |= last.causes[column] != shm::Cause::gone;
    const shm::Metric& metric = last.group.metrics[column];
    if (metric.kind != shm::Kind::counter) {
      if (overlap.time_ns <= 0 || !last.joins(sample, column)) continue;
      // A GPU's sample tells of throttling since the one before, so the one that closes the run is the run's.
      const bool tells_of_run = closes_on_request && metric.role == Role::throttle_reasons;
      span.totals.add(last, sample, column,
                      {overlap.time_ns, overlap.has_first, overlap.has_second || tells_of_run});
      continue;
    }
    span.broke_off |= has_value(last.causes[column]) && (sample.causes[column] == shm::Cause::doubted ||
                                                         sample.causes[column] == shm::Cause::gap);
    if (const std::optional<CounterPoint> from = last.counted_from(sample, column))
      add_change(span, *from, sample, column);
  }
}

void RunFold::give_counters_figures(const Span& span, Figures& figures) const {
  const std::int64_t most_slack_ns =
      std::max(kLeastSlackNs, (end_ns_ - start_ns_) / std::int64_t{kExactWithinOnePartIn});
  const auto is_exact = [&](const Edge& edge) { return edge.slack_ns && *edge.slack_ns <= most_slack_ns; };
  figures.has_exact_edges = is_exact(span.opening) && is_exact(span.closing);
  // With no sample on request, even a counter that stood still may not have been updated in time.
  const bool was_asked_for = span.opening.slack_ns && span.closing.slack_ns;
  figures.estimate |= !was_asked_for && figures.period_ns > kSlowestExactNs;
  // CPU times move in steps of 10 ms, which no sample can make finer.
  const double step_seconds = figures.metric->unit == "seconds" ? figures.metric->scale : 0;
  figures.estimate |= was_asked_for && step_seconds > seconds_of(end_ns_ - start_ns_) / kExactWithinOnePartIn;
  figures.within_is_estimate = figures.estimate;
  const std::uint64_t in_doubt = (is_exact(span.opening) ? 0 : span.opening.raw_change) +
                                 (is_exact(span.closing) ? 0 : span.closing.raw_change);
  figures.estimate |= in_doubt > span.raw_delta / kExactWithinOnePartIn;
  figures.seconds = seconds_of(span.time_ns);
  figures.delta = span.one_scale ? static_cast<double>(span.raw_delta) * figures.metric->scale : span.delta;
  figures.rate = figures.delta / figures.seconds;
}

std::vector<Figures> RunFold::figures() const {
  std::vector<Figures> all;
  all.reserve(table_.series().size());
  const std::int64_t run_ns = end_ns_ - start_ns_;
  for (const Series& series : table_.series()) {
    Span span = all.size() < spans_.size() ? spans_[all.size()] : Span();
    const LastSample& last = table_.last_of(series.group);
    const std::int64_t last_ns = std::clamp(last.end_ns.value_or(0), start_ns_, end_ns_);
    const bool may_have_hung = had_late_reads_ && last_ns < end_ns_ && has_value(last.causes[series.column]);
    const std::int64_t pending_ns = last.reaches(end_ns_) && !may_have_hung ? end_ns_ - last_ns : 0;
    if (may_have_hung) span.totals.lose_counts();
    if (series.metric.kind == shm::Kind::counter &&
        span.inside_ns + (has_value(last.causes[series.column]) ? pending_ns : 0) < run_ns)
      span.totals.lose_counts();
    Figures& figures = all.emplace_back(span.totals.figures(series, last, run_ns, pending_ns));
    // A device that vanished during the run is a gap in the evidence. One that had gone before it is not.
    figures.gone &= !span.was_there;
    if (series.metric.kind != shm::Kind::counter) {
      figures.estimate |= figures.period_ns > run_ns;
      figures.within_is_estimate = figures.estimate;
    } else if (figures.known()) {
      give_counters_figures(span, figures);
      const bool saw_the_end = pending_ns == 0 || !has_value(last.causes[series.column]);
      if (saw_the_end && span.one_scale) figures.raw_delta = span.raw_delta;
    } else if (span.broke_off && (series.metric.flags & shm::kEnergyPart) == 0) {
      // A short run may have no interval but the one with the reset. For energy, power is the better
      // stand-in.
      figures.status = Figures::Status::partial;
      figures.estimate = figures.within_is_estimate = true;
      figures.delta = figures.within = figures.rate = 0;
      figures.raw_delta = 0;
    }
  }
  return all;
}

}  // namespace hwtap::analysis

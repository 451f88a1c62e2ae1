#include "consumers/analysis/contrast_fold.hpp"

#include <algorithm>
#include <cmath>

namespace hwtap::analysis {
namespace {

constexpr std::size_t kMostDifferences = 20;
constexpr std::size_t kMostStretches = 1 << 18;
constexpr double kFewestOrdinary = 5;
constexpr std::int64_t kLongestIntervalNs = 60'000'000'000;
constexpr std::int64_t kLongestWaitForPeriodNs = 1'000'000'000;

double level_of(const shm::Metric& metric, std::uint64_t raw) {
  return metric.kind == shm::Kind::bits ? raw != 0 : value_of(metric, raw);
}

// A change that is known to slow programs outranks one that merely coincides, which may be an effect.
bool is_known_cause(const shm::Metric& metric, bool rose) {
  if (metric.unit == "hertz") return !rose;
  return rose && ((metric.flags & shm::kDisturbance) != 0 || metric.role == Role::interrupts ||
                  metric.role == Role::interrupts_summed);
}

}  // namespace

void ContrastFold::sample(const Sample& sample) {
  const LastSample& last = table_.last_of(sample.group);
  if (!last.leads_to(sample) || last.series.empty() || is_engines(last.group.metrics[0]) ||
      is_accounts(last.group.metrics[0]))
    return;
  finest_ns_ = std::min(finest_ns_, last.period_ns);
  // A period that falls much later than the first mark is some other reader's doing.
  if (last.period_from(sample) < last.period_ns && sample.end_ns - first_mark_ns_ < kLongestWaitForPeriodNs)
    fine_since_ns_[sample.group] = sample.end_ns;
  Interval interval{sample.group, last.end_ns.value_or(0), sample.end_ns, last.period_ns,
                    std::vector<float>(last.series.size(), NAN)};
  for (std::size_t column = 0; column < last.series.size(); ++column) {
    if (!last.joins(sample, column)) continue;
    const shm::Metric& metric = last.group.metrics[column];
    interval.values[column] = static_cast<float>(
        metric.kind == shm::Kind::counter
            ? last.rate(sample, column)
            : (level_of(metric, last.raw[column]) + level_of(metric, sample.raw[column])) / 2);
  }
  held_bytes_ += held_.emplace_back(std::move(interval)).bytes();
  while (held_bytes_ > kHeldBytes) count_oldest();
}

bool ContrastFold::mark(const Mark& mark, const std::function<std::string()>& name_of) {
  auto known = by_name_.find(mark.name);
  if (known == by_name_.end()) {
    if (by_name_.size() == kMostMarkNames) return false;
    known = by_name_.emplace(mark.name, NamedMarks{{name_of()}}).first;
  }
  NamedMarks& named = known->second;
  SlowMarks& contrast = named.contrast;
  contrast.mean_seconds += (seconds_of(mark.time_ns - mark.begin_ns) - contrast.mean_seconds) /
                           static_cast<double>(++contrast.count);
  if (mark.time_ns < counted_ns_) {
    ++contrast.too_late;
    return true;
  }
  ++named.by_cpu[mark.cpu];
  first_mark_ns_ = std::min(first_mark_ns_, mark.time_ns);
  last_mark_ns_ = std::max(last_mark_ns_, mark.begin_ns);
  // No interval fits between marks this close, so they take one entry.
  const std::int64_t slack_ns = std::min<std::int64_t>(finest_ns_ / 2, 1'000'000);
  std::int64_t begin_ns = mark.begin_ns;
  std::int64_t end_ns = mark.time_ns;
  for (auto near = named.stretches.lower_bound(begin_ns - slack_ns);
       near != named.stretches.end() && near->second <= end_ns + slack_ns;
       near = named.stretches.erase(near)) {
    begin_ns = std::min(begin_ns, near->second);
    end_ns = std::max(end_ns, near->first);
  }
  named.stretches[end_ns] = begin_ns;
  // Where marks far outnumber samples, the marks would otherwise fill memory before the intervals did.
  while (named.stretches.size() > kMostStretches && !held_.empty()) count_oldest();
  if (named.stretches.size() > kMostStretches) named.stretches.erase(named.stretches.begin());
  return true;
}

void ContrastFold::count_edge(NamedMarks& named, const Interval& interval, bool is_marked) {
  const bool changes = is_marked ? named.groups_in_mark.insert(interval.group).second
                                 : named.groups_in_mark.erase(interval.group) > 0;
  const std::vector<float>& before = last_values_[interval.group];
  if (!changes || before.size() != interval.values.size()) return;
  named.edges.resize(table_.series().size());
  const std::vector<std::uint32_t>& series = table_.last_of(interval.group).series;
  for (std::size_t column = 0; column < series.size(); ++column) {
    const double step = double{interval.values[column]} - before[column];
    if (std::isfinite(step)) named.edges[series[column]].add(is_marked ? step : -step);
  }
}

void ContrastFold::count_oldest() {
  Interval& interval = held_.front();
  const auto count_in = [&](std::vector<Moments>& moments) {
    moments.resize(table_.series().size());
    const std::vector<std::uint32_t>& series = table_.last_of(interval.group).series;
    for (std::size_t column = 0; column < series.size(); ++column) {
      if (std::isfinite(interval.values[column])) moments[series[column]].add(interval.values[column]);
    }
  };
  // Long intervals and fine ones cannot be compared. The fine ones count, unless all marks came before them.
  const auto fine = fine_since_ns_.find(interval.group);
  const bool is_left_out = fine != fine_since_ns_.end() && !by_name_.empty() &&
                           (interval.end_ns <= fine->second) == (last_mark_ns_ > fine->second);
  bool is_ordinary = !is_left_out;
  for (auto& [name, named] : by_name_) {
    named.stretches.erase(named.stretches.begin(),
                          named.stretches.lower_bound(interval.end_ns - kLongestIntervalNs));
    const auto first = named.stretches.upper_bound(interval.begin_ns);
    if (is_left_out) continue;
    const bool is_marked = first != named.stretches.end() && first->second < interval.end_ns;
    count_edge(named, interval, is_marked);
    if (!is_marked) continue;
    is_ordinary = false;
    count_in(named.marked);
    std::int64_t& finest_ns = named.finest_ns.try_emplace(interval.group, kLatestNs).first->second;
    finest_ns = std::min(finest_ns, interval.period_ns);
  }
  if (is_ordinary) count_in(ordinary_);
  counted_ns_ = std::max(counted_ns_, interval.end_ns);
  held_bytes_ -= interval.bytes();
  if (!by_name_.empty()) last_values_[interval.group] = std::move(interval.values);
  held_.pop_front();
}

std::optional<SlowMarks::Difference> ContrastFold::difference(const NamedMarks& named,
                                                              std::size_t series) const {
  const Moments& marked = named.marked[series];
  const Moments& ordinary = ordinary_[series];
  const double step = marked.mean - ordinary.mean;
  // Welch's t, with a high bar, since some of a thousand metrics pass a low one by chance. A few marked
  // intervals that happen to be alike get the spread of the ordinary ones.
  const double usual_spread = ordinary.squares / (ordinary.count - 1);
  const double marked_spread = std::max(marked.squares / std::max(marked.count - 1, 1.0), usual_spread);
  const double error = std::sqrt(marked_spread / marked.count + usual_spread / ordinary.count);
  if (std::abs(step) <= std::max(4 * error, 1e-4 * std::abs(ordinary.mean))) return std::nullopt;
  // The correlation of the metric with being marked.
  const double between = step * step * marked.count * ordinary.count / (marked.count + ordinary.count);
  const double correlation = std::sqrt(between / (between + marked.squares + ordinary.squares));

  const Series& one = table_.series()[series];
  // A level that drifts differs between any two parts of a run. One that goes with the marks also steps as
  // they begin, and back as they end. Known causes, such as a clock that falls and stays down, need not.
  const bool steps_with_marks = series < named.edges.size() && named.edges[series].count >= 2 &&
                                named.edges[series].mean / step >= 0.25;
  if (one.metric.kind == shm::Kind::gauge && !is_known_cause(one.metric, step > 0) && !steps_with_marks)
    return std::nullopt;
  const std::string cpu = one.metric.device.kind == DeviceKind::cpu ? device_of(one.metric).id : "";
  const bool on_marked_cpu = std::ranges::any_of(named.by_cpu, [&](const auto& marks) {
    return std::to_string(marks.first) == cpu &&
           4 * marks.second >= named.contrast.count - named.contrast.too_late;
  });
  const double weight = (is_known_cause(one.metric, step > 0) ? 1 : 0.6) *
                        (cpu.empty()     ? 0.9
                         : on_marked_cpu ? 1
                                         : 0.5) *
                        // A total repeats its parts, which say more.
                        (one.metric.role == Role::interrupts_summed ? 0.9 : 1);
  if (correlation < 0.2) return std::nullopt;
  const auto finest = named.finest_ns.find(one.group);
  const std::int64_t period_ns = finest == named.finest_ns.end() ? one.period_ns : finest->second;
  return SlowMarks::Difference{&one.metric,          marked.mean,   ordinary.mean,
                               weight * correlation, on_marked_cpu, seconds_of(period_ns)};
}

std::map<std::uint32_t, SlowMarks> ContrastFold::finish() {
  while (!by_name_.empty() && !held_.empty()) count_oldest();
  std::map<std::uint32_t, SlowMarks> contrasts;
  for (auto& [name, named] : by_name_) {
    SlowMarks& contrast = contrasts[name] = named.contrast;
    std::int64_t finest_ns = named.finest_ns.empty() ? finest_ns_ : kLatestNs;
    for (const auto& [group, period_ns] : named.finest_ns) finest_ns = std::min(finest_ns, period_ns);
    if (finest_ns != kLatestNs) contrast.resolution_seconds = seconds_of(finest_ns);
    for (std::size_t i = 0; i < std::min(named.marked.size(), ordinary_.size()); ++i) {
      if (named.marked[i].count == 0 || ordinary_[i].count < kFewestOrdinary) continue;
      contrast.comparable = true;
      if (const auto found = difference(named, i)) contrast.differences.push_back(*found);
    }
    std::ranges::stable_sort(contrast.differences, std::greater(), &SlowMarks::Difference::score);
    contrast.differences.resize(std::min(contrast.differences.size(), kMostDifferences));
  }
  return contrasts;
}

}  // namespace hwtap::analysis

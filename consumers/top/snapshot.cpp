#include "consumers/top/snapshot.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "base/text.hpp"
#include "consumers/api/reads.hpp"

namespace hwtap::top {
namespace {

using display::Observation;

constexpr std::int64_t kStepNs = 500'000'000;

bool is_counter(const api::Entry& entry) { return entry.metric.kind == shm::Kind::counter; }

std::optional<double> value_of(const Observation& seen) {
  return seen.has_value() ? std::optional(seen.value.value) : std::nullopt;
}

std::optional<double> level_of(const Observation& seen) {
  return is_counter(*seen.entry) ? seen.rate : value_of(seen);
}

// The last sample before a time, unless it had expired by then.
std::optional<hwtap_value> sample_at(const api::Attachment& reader, hwtap_metric metric,
                                     const api::Entry& entry, std::int64_t time_ns) {
  std::array<hwtap_value, 2> values{};
  std::array<hwtap_status, 2> statuses{};
  api::read_around(reader.bindings(), {&metric, 1}, time_ns, {values.data(), statuses.data()});
  const bool live =
      statuses[0] == HWTAP_OK && time_ns - values[0].time_ns < shm::lifetime_ns(entry.period.count());
  return live ? std::optional(values[0]) : std::nullopt;
}

History history_of(const api::Attachment& reader, hwtap_metric metric, const api::Entry& entry,
                   std::size_t count) {
  History history(count);
  std::int64_t time_ns = monotonic_ns() - static_cast<std::int64_t>(count) * kStepNs;
  std::optional<hwtap_value> last = sample_at(reader, metric, entry, time_ns);
  std::optional<double> level;
  for (std::optional<double>& cell : history) {
    const std::optional<hwtap_value> now = sample_at(reader, metric, entry, time_ns += kStepNs);
    const auto follows = [&] {
      return last && api::unbroken_from(*reader.bindings().find(metric), last->sequence, now->sequence) ==
                         last->sequence;
    };
    if (!now || (is_counter(entry) && !follows())) {
      level.reset();
    } else if (!is_counter(entry)) {
      level = now->value;
    } else if (now->time_ns > last->time_ns) {
      level = static_cast<double>(now->raw - last->raw) * entry.metric.scale * 1e9 /
              static_cast<double>(now->time_ns - last->time_ns);
    }
    cell = level;
    last = now;
  }
  return history;
}

}  // namespace

bool Pick::operator()(const api::Entry& entry) const {
  return entry.metric.name.ends_with(name) &&
         (label.empty() || std::ranges::count(entry.metric.labels, label, &shm::Label::value) > 0);
}

// Those with no value are left out, but one that is stale makes the whole stale.
template <class Number, class Fold>
Figure View::fold(const Pick& pick, Number number, Fold step) const {
  Figure result;
  for (const Observation* seen : seen_) {
    if (!pick(*seen->entry)) continue;
    if (seen->status == HWTAP_STALE) return {std::nullopt, true};
    if (const std::optional<double> one = number(*seen))
      result.number = result.number ? step(*result.number, *one) : *one;
  }
  return result;
}

// A sum that lacks a part would look like a smaller one. A part that sleeps, or never has a value, is none.
bool View::lacks_a_part(const Pick& pick) const {
  return std::ranges::any_of(seen_, [&](const Observation* seen) {
    return seen->status == HWTAP_UNAVAILABLE && seen->cause != shm::Cause::asleep &&
           seen->cause != shm::Cause::unsupported && pick(*seen->entry);
  });
}

Figure View::sum(const Pick& pick) const {
  const bool lacks_a_rate = std::ranges::any_of(seen_, [&](const Observation* seen) {
    return seen->has_value() && !level_of(*seen) && pick(*seen->entry);
  });
  const Figure known = fold(pick, level_of, std::plus());
  return lacks_a_part(pick) || (lacks_a_rate && !known.stale) ? Figure{} : known;
}

Figure View::total(const Pick& pick) const {
  return lacks_a_part(pick) ? Figure{} : fold(pick, value_of, std::plus());
}

Figure View::highest(const Pick& pick) const {
  return fold(pick, level_of, [](double a, double b) { return std::max(a, b); });
}

Figure View::mean(const Pick& pick) const {
  double count = 1;
  return fold(pick, level_of, [&](double mean, double one) { return mean + (one - mean) / ++count; });
}

Figure View::ratio(const Pick& pick) const {
  double count = 1;
  return fold(
      pick, [](const Observation& seen) { return seen.ratio; },
      [&](double mean, double one) { return mean + (one - mean) / ++count; });
}

View View::counted_once() const {
  View view;
  view.reader_ = reader_;
  for (std::size_t i = 0; i < seen_.size(); ++i) {
    if ((seen_[i]->entry->metric.flags & shm::kRepeated) != 0) continue;
    view.metrics_.push_back(metrics_[i]);
    view.seen_.push_back(seen_[i]);
  }
  return view;
}

const Observation* View::first(const Pick& pick) const {
  const auto found = std::ranges::find_if(seen_, [&](const Observation* seen) { return pick(*seen->entry); });
  return found == seen_.end() ? nullptr : *found;
}

std::string View::label(const Pick& pick, std::string_view key) const {
  const Observation* seen = first(pick);
  return seen == nullptr ? "" : escaped_name(label_of(*seen->entry, key));
}

History View::history(std::initializer_list<Pick> picks, std::size_t count) const {
  History sums;
  for (std::size_t i = 0; i < seen_.size(); ++i) {
    if (std::ranges::none_of(picks, [&](const Pick& pick) { return pick(*seen_[i]->entry); })) continue;
    const History own = history_of(*reader_, metrics_[i], *seen_[i]->entry, count);
    sums.resize(count, 0.0);
    for (std::size_t k = 0; k < count; ++k) sums[k] = (Figure{sums[k]} + Figure{own[k]}).number;
  }
  return sums;
}

void Snapshot::advance() {
  try {
    reader_.refresh();
  } catch (const std::runtime_error&) {
    // The values show as stale until there is an engine again.
  }
  if (const std::uint64_t now = reader_.generation(); std::exchange(generation_, now) != now)
    listings_.clear();
  seen_.clear();
  observer_.forget_the_unobserved();
}

const std::vector<Device>& Snapshot::devices(const std::string& pattern, const std::string& key,
                                             std::uint16_t flags) {
  const auto [listing, added] = listings_.try_emplace({pattern, key, flags});
  if (!added) return listing->second;
  const auto naturally = [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  };
  std::map<std::string, Device, decltype(naturally)> found;
  for (const hwtap_metric metric : reader_.list(api::Pattern(pattern), flags)) {
    const api::Entry& entry = reader_.describe(metric);
    const std::string value(label_of(entry, key));
    Device& device = found.try_emplace(value, Device{value}).first->second;
    device.metrics.push_back(metric);
    device.entries.push_back(&entry);
  }
  for (auto& [value, device] : found) listing->second.push_back(std::move(device));
  return listing->second;
}

View Snapshot::look(const Device& device) {
  std::vector<hwtap_metric> unseen;
  std::ranges::copy_if(device.metrics, std::back_inserter(unseen),
                       [&](hwtap_metric one) { return !seen_.contains(one); });
  const std::vector<Observation> fresh = observer_.observe(unseen);
  for (std::size_t i = 0; i < unseen.size(); ++i) seen_.emplace(unseen[i], fresh[i]);
  View view;
  view.reader_ = &reader_;
  for (const hwtap_metric metric : device.metrics) {
    const Observation& seen = seen_.at(metric);
    if (seen.status == HWTAP_UNAVAILABLE && seen.cause == shm::Cause::gone) continue;
    view.metrics_.push_back(metric);
    view.seen_.push_back(&seen);
  }
  return view;
}

View Snapshot::look(const std::string& pattern, std::uint16_t flags) {
  const std::vector<Device>& all = devices(pattern, "", flags);
  return look(all.empty() ? Device{} : all.front());
}

}  // namespace hwtap::top

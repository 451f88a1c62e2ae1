#include "consumers/prometheus/collector.hpp"

#include "consumers/api/reads.hpp"
#include "consumers/display/quoting.hpp"
#include "consumers/prometheus/names.hpp"

namespace hwtap::prometheus {
namespace {

using namespace std::chrono_literals;
using ::prometheus::ClientMetric;
using ::prometheus::MetricFamily;
using ::prometheus::MetricType;

ClientMetric& add_value(MetricFamily& family, const std::vector<ClientMetric::Label>& labels, double value) {
  ClientMetric& added = family.metric.emplace_back();
  added.label = labels;
  added.counter.value = added.gauge.value = value;
  return added;
}

// The serializer escapes labels, and writes help as it is.
std::string help_text(std::string text) {
  text = display::utf8_text(text);
  std::ranges::replace(text, '\\', '/');
  return text;
}

}  // namespace

std::size_t Collector::family_for(const shm::Metric& metric, std::map<std::string, std::size_t>& known,
                                  std::set<std::string>& taken) {
  const auto [found, is_new] = known.try_emplace(
      metric.name + ' ' + shm::kind_name(metric.kind) + metric.unit, empty_families_.size());
  if (!is_new) return found->second;
  Naming naming = naming_of(metric);
  const std::string stem = naming.stem;
  for (int repeat = 2; !taken.insert(naming.name()).second; ++repeat)
    naming.stem = stem + '_' + std::to_string(repeat);
  empty_families_.push_back({naming.name(), help_text(metric.help.empty() ? metric.name : metric.help),
                             metric.kind == shm::Kind::counter ? MetricType::Counter : MetricType::Gauge});
  empty_families_.push_back({naming.name("_window_min"), "Its lowest in the window", MetricType::Gauge});
  empty_families_.push_back({naming.name("_window_max"), "Its highest in the window", MetricType::Gauge});
  return found->second;
}

void Collector::rebuild() {
  std::vector<hwtap_metric> handles = reader_.list(api::Pattern("*"));
  // By name, so that which of two alike gets a suffix does not depend on which came first.
  std::ranges::stable_sort(handles, {}, [&](hwtap_metric handle) -> const std::string& {
    return reader_.describe(handle).metric.name;
  });
  groups_.clear();
  empty_families_.clear();
  pause_ = 1s;
  std::map<std::string, std::size_t> known;
  std::set<std::string> taken;
  std::vector<shm::RingView> rings;
  for (const hwtap_metric handle : handles) {
    const api::Entry& entry = reader_.describe(handle);
    const shm::Metric& metric = entry.metric;
    const bool is_engines = metric.name.starts_with("engine.");
    const bool is_named = analysis::matches(patterns_, metric);
    if (!patterns_.empty() && !is_named && !is_engines) continue;
    const shm::RingView& ring = reader_.bindings().find(handle)->ring;
    const std::size_t place = std::ranges::find(rings, ring) - rings.begin();
    if (place == rings.size()) rings.push_back(ring);
    groups_.resize(rings.size());
    Group& group = groups_[place];
    group.handles.push_back(handle);
    Item& item = group.items.emplace_back(
        Item{&metric, {}, naming_of(metric).factor, family_for(metric, known, taken)});
    for (const shm::Label& label : metric.labels)
      item.labels.push_back({label_name(label.key), display::utf8_text(label.value)});
    // The kernel's tables of memory have a hundred gauges, which would treble a scrape.
    const bool is_detail = (metric.flags & shm::kHeadline) == 0 &&
                           (metric.name.starts_with("memory.") || metric.name.starts_with("vmstat.") ||
                            metric.name.starts_with("numa."));
    if (metric.kind != shm::Kind::gauge || entry.period > 1s || is_engines || (is_detail && !is_named))
      continue;
    item.extremes =
        group.extremes.emplace_back(&extremes_.try_emplace(handle, window_.count()).first->second);
    group.fast_handles.push_back(handle);
    pause_ = std::clamp<std::chrono::nanoseconds>(entry.period * entry.history / 4, 1ms, pause_);
  }
}

void Collector::take_samples(Group& group) const {
  constexpr std::size_t kSamples = 64;
  const std::size_t width = group.fast_handles.size();
  values_.resize(std::max(values_.size(), kSamples * width));
  statuses_.resize(values_.size());
  for (api::Progress progress{.samples = kSamples}; width > 0 && progress.samples == kSamples;) {
    api::read_since(reader_.bindings(), group.fast_handles, group.cursor, {values_.data(), statuses_.data()},
                    kSamples, progress = {});
    for (std::size_t i = 0; i < progress.samples * width; ++i) {
      if (statuses_[i] == HWTAP_OK) group.extremes[i % width]->add(values_[i].time_ns, values_[i].value);
    }
  }
}

std::chrono::nanoseconds Collector::keep_up() {
  const std::scoped_lock lock(mutex_);
  try {
    if (reader_.refresh()) {
      ++restarts_;
      generation_.reset();
    }
  } catch (const std::runtime_error&) {
    // hwtap_up says so.
  }
  if (const std::uint64_t generation = reader_.generation();
      std::exchange(generation_, generation) != generation)
    rebuild();
  for (Group& group : groups_) take_samples(group);
  return pause_;
}

void Collector::add_health(Families& families, const std::array<double, 4>& by_status) const {
  const auto add = [&](const char* name, const char* help,
                       MetricType type = MetricType::Gauge) -> MetricFamily& {
    return families.emplace_back(MetricFamily{name, help, type});
  };
  add_value(add("hwtap_up", "1 while the engine is alive"), {}, reader_.alive());
  add_value(add("hwtap_restarts_total", "New engines that this server has followed", MetricType::Counter), {},
            static_cast<double>(restarts_));
  add_value(add("hwtap_window_seconds", "How far back each minimum and maximum goes"), {},
            std::chrono::duration<double>(window_).count());
  MetricFamily& values =
      add("hwtap_values", "Metrics with each status; all but those that are ok are left out");
  constexpr std::array kStatuses{"ok", "saturated", "stale", "unavailable"};
  for (std::size_t i = 0; i < kStatuses.size(); ++i)
    add_value(values, {{"status", kStatuses.at(i)}}, by_status.at(i));
}

Families Collector::Collect() const {
  const std::scoped_lock lock(mutex_);
  const std::int64_t now_ns = shm::monotonic_ns();
  Families families = empty_families_;
  std::array<double, 4> by_status{};
  for (Group& group : groups_) {
    take_samples(group);
    values_.resize(std::max(values_.size(), group.handles.size()));
    statuses_.resize(values_.size());
    api::read_group(reader_.bindings(), group.handles, {values_.data(), statuses_.data()});
    for (std::size_t i = 0; i < group.items.size(); ++i) {
      const Item& item = group.items[i];
      ++by_status.at(statuses_[i] >= HWTAP_OK && statuses_[i] <= HWTAP_UNAVAILABLE ? statuses_[i]
                                                                                   : HWTAP_UNAVAILABLE);
      if (statuses_[i] != HWTAP_OK) continue;
      if (item.metric->kind != shm::Kind::bits)
        add_value(families[item.family], item.labels, values_[i].value * item.factor);
      for (std::size_t bit = 0; bit < item.metric->bit_names.size(); ++bit) {
        if (item.metric->bit_names[bit].empty()) continue;
        add_value(families[item.family], item.labels, static_cast<double>(values_[i].raw >> bit & 1))
            .label.push_back({"bit", display::utf8_text(item.metric->bit_names[bit])});
      }
      if (item.extremes == nullptr) continue;
      const auto [low, high] = item.extremes->around(now_ns, values_[i].value);
      add_value(families[item.family + 1], item.labels, low * item.factor);
      add_value(families[item.family + 2], item.labels, high * item.factor);
    }
  }
  std::erase_if(families, [](const MetricFamily& family) { return family.metric.empty(); });
  add_health(families, by_status);
  return families;
}

}  // namespace hwtap::prometheus

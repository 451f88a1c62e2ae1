#include "consumers/analysis/findings/check.hpp"

#include <algorithm>

#include <cmath>

#include "base/text.hpp"
#include "consumers/display/units.hpp"

namespace hwtap::analysis {
namespace {

std::string flaw_of(const Figures& figures) {
  const std::string period = display::readable(seconds_of(figures.period_ns), "seconds");
  switch (figures.status) {
    case Figures::Status::ok:
      if (figures.metric->kind == shm::Kind::counter
              ? figures.raw_delta.has_value()
              : figures.metric->kind != shm::Kind::bits || figures.seconds > 0)
        return "";
      return "is read every " + period + ", so the end of the run was not seen";
    case Figures::Status::saturated:
      return "is saturated, and counts no more until it is cleared";
    case Figures::Status::partial:
      return "had a value for only part of the run";
    default:
      return figures.estimate ? "is read every " + period + ", and had no sample in the run" : "had no value";
  }
}

}  // namespace

Evidence Check::all_named(std::initializer_list<std::string_view> names, const Filter& filter) const {
  Evidence found;
  for (const std::string_view name : names) {
    const bool is_source = name.ends_with('.');
    for (auto one = all_.lower_bound(name);
         one != all_.end() && (is_source ? one->first.starts_with(name) : one->first == name); ++one) {
      std::ranges::copy_if(one->second, std::back_inserter(found), [&](const Figures* figures) {
        return (!is_source || (figures->metric->flags & shm::kDisturbance) != 0) &&
               (!figures->gone || figures->known()) && (!filter || filter(*figures->metric));
      });
    }
  }
  return found;
}

Evidence Check::usable(Evidence evidence) {
  std::map<std::string, Evidence> by_flaw;
  for (const Figures* figures : evidence) {
    if (figures->delta > 0 && reaches_far_beyond(*figures, summary_))
      widest_seconds_ = std::max(widest_seconds_, figures->seconds);
    // A driver's own statistics only add detail to the kernel's.
    if (!figures->metric->name.starts_with("ethtool.")) by_flaw[flaw_of(*figures)].push_back(figures);
  }
  by_flaw.erase("");
  for (const auto& [flaw, flawed] : by_flaw) {
    const std::string more =
        flawed.size() == 1 ? "" : " (and " + std::to_string(flawed.size() - 1) + " more like it)";
    skip(flawed.size() == 1 ? device_of(*flawed[0]->metric) : "",
         shm::full_name(*flawed[0]->metric) + ' ' + flaw + more);
  }
  std::erase_if(evidence, [](const Figures* figures) { return !figures->known(); });
  return evidence;
}

std::string Check::why_absent(std::string_view name) const {
  const std::string source(name.substr(0, name.find('.')));
  if (summary_.sources.empty())
    return all_.empty() ? "there was no engine" : "no " + source + " counters for it were recorded";
  std::vector<std::string> sources{source};
  if (source == "gpu") sources.assign(shm::kGpuSources.begin(), shm::kGpuSources.end());
  bool off = true;
  for (const std::string& one : sources) {
    const auto found = summary_.sources.find(one);
    const shm::SourceState state =
        found == summary_.sources.end() ? shm::SourceState::off : found->second.state;
    if (state == shm::SourceState::sampled)
      return std::string(name) + (name.ends_with('.') ? "*" : "") + " was not sampled for it";
    off &= state == shm::SourceState::off;
  }
  return off ? "the source " + source + " was off" : "no " + source + " counters here";
}

Evidence Check::need(std::initializer_list<std::string_view> names, const Filter& filter) {
  const Evidence found = all_named(names, filter);
  if (found.empty()) skip("", why_absent(*names.begin()));
  return usable(found);
}

Evidence Check::take(std::initializer_list<std::string_view> names, const Filter& filter) {
  return usable(all_named(names, filter));
}

const Figures* Check::beside(const Figures& figures, std::string_view name) const {
  const auto found = all_.find(name);
  if (found == all_.end()) return nullptr;
  const std::string device = device_of(*figures.metric);
  const auto same = std::ranges::find_if(found->second, [&](const Figures* other) {
    return other->known() && device_of(*other->metric) == device;
  });
  return same == found->second.end() ? nullptr : *same;
}

void Check::raise(const std::string& device, const std::string& text) {
  const std::string doubt = " The samples span " + display::readable(widest_seconds_, "seconds") +
                            ", so this may have been just outside the run.";
  summary_.findings.push_back({kind_, device, widest_seconds_ > 0 ? text + doubt : text});
}

std::string Check::time_and_share(double time_seconds) const {
  return display::readable(time_seconds, "seconds") + " (" + percent_text(time_seconds / seconds()) +
         " of the run's time)";
}

double total_of(const Evidence& evidence) {
  double total = 0;
  for (const Figures* figures : evidence) total += figures->delta;
  return total;
}

Check::Filter with_label(const char* key, const char* value) {
  return [=](const shm::Metric& metric) { return shm::label_of(metric, key) == value; };
}

std::string count_text(double count) { return display::exact(std::round(count)); }
std::string percent_text(double share) { return display::readable(100 * share, "percent"); }

}  // namespace hwtap::analysis

#include "consumers/analysis/findings/check.hpp"

#include <algorithm>

#include "shm/legacy/roles.hpp"

namespace hwtap::analysis {
namespace {

std::optional<Reason> flaw_of(const Figures& figures) {
  if (figures.status == Figures::Status::saturated) return Reason::saturated;
  if (!figures.known()) return figures.estimate ? Reason::no_sample : Reason::no_value;
  const bool saw_the_end = figures.metric->kind == shm::Kind::counter
                               ? figures.raw_delta.has_value()
                               : figures.metric->kind != shm::Kind::bits || figures.seconds > 0;
  if (!saw_the_end) return Reason::end_not_seen;
  return figures.status == Figures::Status::partial ? std::optional(Reason::partial) : std::nullopt;
}

}  // namespace

FigureList Check::look(Roles roles, const Filter& filter) const {
  FigureList found;
  for (const Role role : roles) {
    const auto with_role = all_.find(role);
    if (with_role == all_.end()) continue;
    std::ranges::copy_if(with_role->second, std::back_inserter(found), [&](const Figures* figures) {
      return (!figures->gone || figures->known()) && (!filter || filter(*figures->metric));
    });
  }
  // By name, so that findings do not depend on the order in which an engine's threads declared their groups.
  std::ranges::sort(found, [](const Figures* a, const Figures* b) {
    return std::tie(a->metric->name, a) < std::tie(b->metric->name, b);
  });
  return found;
}

// Notes each flaw once, and leaves out the figures that have no value.
FigureList Check::usable(FigureList evidence) {
  has_drawn_on_metrics_ = true;
  std::map<std::pair<Reason, std::int64_t>, FigureList> by_flaw;
  for (const Figures* figures : evidence) {
    if (figures->delta > 0 && reaches_far_beyond(*figures, summary_))
      widest_seconds_ = std::max(widest_seconds_, figures->seconds);
    const std::optional<Reason> flaw = flaw_of(*figures);
    if (!flaw || is_drivers_detail(*figures->metric)) continue;
    const bool is_too_slow = flaw == Reason::no_sample || flaw == Reason::end_not_seen;
    by_flaw[{*flaw, is_too_slow ? figures->period_ns : 0}].push_back(figures);
  }
  for (const auto& [flaw, flawed] : by_flaw) {
    const shm::Metric& first = *flawed[0]->metric;
    skip({flaw.first, flawed.size() == 1 ? device_of(first) : Device(), shm::full_name(first), flaw.second,
          static_cast<double>(flawed.size() - 1)});
  }
  std::erase_if(evidence, [](const Figures* figures) { return !figures->known(); });
  return evidence;
}

Unchecked Check::why_absent(Role role) const {
  const std::string name(shm::usual_name_of(role));
  if (summary_.sources.empty())
    return {.reason = summary_.metrics.empty() ? Reason::no_engine : Reason::not_recorded, .subject = name};
  Reason reason = Reason::source_off;
  for (const auto& [source_name, source] : summary_.sources) {
    if (!shm::publishes(source_name, name.substr(0, name.find('.')))) continue;
    if (source.state == shm::SourceState::starting)
      return {.reason = Reason::source_starting, .subject = source_name};
    if (source.state == shm::SourceState::sampled) return {.reason = Reason::not_sampled, .subject = name};
    if (source.state != shm::SourceState::off) reason = Reason::source_absent;
  }
  return {.reason = reason, .subject = name};
}

const AccountEvidence* Check::long_enough_account() const {
  return seconds() < kLeastSeconds ? nullptr : threads();
}

const AccountEvidence* Check::need_threads() {
  if (account_ == nullptr) {
    skip({Reason::no_account});
  } else if (!account_->sees_threads()) {
    skip({(account_->account.blind_spots & kOwnHidden) != 0 ? Reason::own_hidden : Reason::no_wait_times});
  }
  return threads();
}

const std::set<unsigned>& Check::cpus() const {
  return threads() == nullptr || account_->account.cpus.empty() ? summary_.end.cpus : account_->account.cpus;
}

FigureList Check::need(Roles roles, const Filter& filter) {
  const FigureList found = look(roles, filter);
  if (found.empty()) skip(why_absent(*roles.begin()));
  return usable(found);
}

FigureList Check::take(Roles roles, const Filter& filter) { return usable(look(roles, filter)); }

const Figures* Check::beside(const Figures& figures, Role role) const {
  const auto found = all_.find(role);
  if (found == all_.end()) return nullptr;
  const Device device = device_of(*figures.metric);
  const auto same = std::ranges::find_if(found->second, [&](const Figures* other) {
    return other->known() && device_of(*other->metric) == device;
  });
  return same == found->second.end() ? nullptr : *same;
}

void Check::raise(Finding finding) {
  finding.kind = kind_;
  finding.sampled_seconds = widest_seconds_;
  summary_.findings.push_back(std::move(finding));
}

void Check::skip(Unchecked unchecked) {
  unchecked.kind = kind_;
  summary_.not_checked.push_back(std::move(unchecked));
}

double total_within(const FigureList& evidence) {
  double total = 0;
  for (const Figures* one : evidence) total += one->known() ? one->within : 0;
  return total;
}

double total_of(const FigureList& evidence) {
  double total = 0;
  for (const Figures* figures : evidence) total += figures->delta;
  return total;
}

}  // namespace hwtap::analysis

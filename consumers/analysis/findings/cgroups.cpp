// Checks of the limits that a kernel puts on a group of processes. The run's account has its own groups. An
// engine's counts stand for any others, and for all if there is no account.
#include <algorithm>
#include <csignal>

#include "base/time.hpp"
#include "consumers/analysis/findings/check.hpp"
#include "consumers/stream/process.hpp"

namespace hwtap::analysis {
namespace {

// In cgroup v1 each controller has its own tree, and the command's path may be another job's in another tree.
Check::Filter commands_groups(const Summary& summary) {
  return [&cgroups = summary.start.cgroups](const shm::Metric& metric) {
    const bool is_memory = metric.role == Role::oom_kills || metric.role == Role::memory_used;
    const char* controller = is_memory ? "memory" : metric.role == Role::group_cpu_time ? "cpuacct" : "cpu";
    return metric.device.kind == DeviceKind::cgroup &&
           (cgroups.empty() || stream::cgroup_holds(device_of(metric).id, controller, cgroups));
  };
}

bool was_killed(const Check& check) { return check.summary().end.status == 128 + SIGKILL; }

Device device_of_group(const GroupUsage& group) { return {.id = group.path, .kind = DeviceKind::cgroup}; }

// Whether the account has the quota of the group that these figures are of.
bool is_in_account(const Check& check, const Figures& figures) {
  return check.account() != nullptr &&
         std::ranges::any_of(check.account()->groups, [&](const GroupUsage& group) {
           return group.path == device_of(*figures.metric).id && group.quota_cpus > 0;
         });
}

void check_own_quota(Check& check, const AccountEvidence& evidence, const GroupUsage& group) {
  if (group.throttles < 1) return;
  // Others in the group may have used up its quota while the run had no need of it.
  const double seconds = evidence.sees_threads()
                             ? std::min(evidence.account.split.throttled, seconds_of(group.throttled_ns))
                             : std::min(check.seconds(), seconds_of(group.throttled_ns));
  if (seconds < std::max(0.01, 0.01 * check.seconds())) return;
  check.raise({Symptom::stopped_by_quota, device_of_group(group), static_cast<double>(group.throttles),
               seconds, seconds / check.seconds(), group.quota_cpus});
}

// Any group that reads enough files fills its limit with cached pages, at no cost. The harm is in needing
// them again, or in being made to sleep.
void check_own_memory_limit(Check& check, const AccountEvidence& evidence, const GroupUsage& group) {
  constexpr std::int64_t kFewestRefaults = 256;
  constexpr std::int64_t kFewestFaults = 64;
  if (group.limit_hits < 1) return;
  const Account& account = evidence.account;
  const bool has_stalled = evidence.share(&TimeSplit::io) >= 0.05;
  const bool has_reread = account.totals.read_bytes / 4096 >= group.refaults / 2 || has_stalled ||
                          account.totals.major_faults >= kFewestFaults;
  const bool fills_it = account.max_rss_bytes >= group.limit_bytes / 4 * 3;
  if (!(group.refaults >= kFewestRefaults && has_reread) &&
      !(fills_it && (has_stalled || account.totals.major_faults >= kFewestFaults)))
    return;
  check.raise({.symptom = Symptom::memory_limit_reached,
               .device = device_of_group(group),
               .count = static_cast<double>(group.refaults),
               .level = static_cast<double>(group.limit_bytes)});
}

// Returns how many kills the run's own groups counted.
double check_own_groups(Check& check, const AccountEvidence& evidence) {
  if ((evidence.account.blind_spots & kNoCgroups) != 0) check.skip({Reason::no_cgroups});
  double all_kills = 0;
  for (const GroupUsage& group : evidence.groups) {
    check_own_quota(check, evidence, group);
    const auto kills_in = [&](const std::map<std::string, double>& by_group) {
      return by_group.contains(group.path) ? by_group.at(group.path) : 0;
    };
    // Of a process that was running already, the exit status is not known.
    const bool may_be_victim = was_killed(check) || !check.summary().end.status;
    const auto counted = static_cast<double>(group.kills);
    const double own =
        evidence.sees_threads() && evidence.unseen < 0.05
            ? kills_in(evidence.own_kills) + (may_be_victim ? kills_in(evidence.last_kills) : 0)
            : counted;
    all_kills += counted;
    if (own >= 1) {
      check.raise({.symptom = Symptom::group_lost_tasks,
                   .device = device_of_group(group),
                   .count = own,
                   .level = group.limit_bytes > 0 ? static_cast<double>(group.limit_bytes) : kNoNumber});
      continue;
    }
    if (counted >= 1)
      check.skip({.reason = Reason::kills_unowned, .device = device_of_group(group), .count = counted});
    check_own_memory_limit(check, evidence, group);
  }
  return all_kills;
}

// No group of the command's counted a kill. But version 1 forgets a kill when the victim's group is removed,
// and the command may have run in a group that was not sampled, so the node's own count has the last word.
void check_uncounted_kills(Check& check, bool has_own_count) {
  const Check::Filter own = commands_groups(check.summary());
  std::optional<double> on_node;
  double elsewhere = 0;
  for (const Figures* kills : check.look({Role::oom_kills})) {
    if (!kills->known() || own(*kills->metric)) continue;
    if (kills->metric->device.kind == DeviceKind::none) {
      on_node = kills->delta;
    } else {
      elsewhere = std::max(elsewhere, kills->delta);
    }
  }
  if (!on_node) {
    if (!has_own_count && !check.look({Role::memory_used}, own).empty())
      check.skip({Reason::kills_uncounted});
  } else if (*on_node - elsewhere >= 1 && was_killed(check)) {
    check.raise({.symptom = Symptom::command_killed, .count = *on_node});
  } else if (*on_node - elsewhere >= 1) {
    check.skip({.reason = Reason::kills_elsewhere, .count = *on_node});
  }
}

void check_kills(Check& check) {
  FigureList counts = check.take({Role::oom_kills}, commands_groups(check.summary()));
  // A kill counts in the victim's group and its ancestors, so only the deepest group's count is this job's.
  if (!counts.empty() && !check.summary().start.cgroups.empty())
    counts = {
        std::ranges::max(counts, {}, [](const Figures* one) { return device_of(*one->metric).id.size(); })};
  for (const Figures* kills : counts) {
    if (kills->delta >= 1) check.raise({Symptom::group_lost_tasks, device_of(*kills->metric), kills->delta});
  }
  if (total_of(counts) < 1) check_uncounted_kills(check, !counts.empty());
}

}  // namespace

void check_cgroup(Check& check) {
  const AccountEvidence* account = check.account();
  const double own_kills = account == nullptr ? 0 : check_own_groups(check, *account);
  const Check::Filter own = commands_groups(check.summary());
  // A group with no CPU controller has no such counts, and no quota either.
  const FigureList counts = check.take({Role::quota_throttles}, own);
  if (counts.empty() && account == nullptr) check.need({Role::group_cpu_time, Role::quota_throttles}, own);
  for (const Figures* periods : counts) {
    if (periods->delta < 1 || is_in_account(check, *periods)) continue;
    const Figures* time = check.beside(*periods, Role::quota_throttled_time);
    check.raise({Symptom::quota_reached, device_of(*periods->metric), periods->delta,
                 time == nullptr ? kNoNumber : time->delta});
  }
  if (own_kills < 1) check_kills(check);
}

}  // namespace hwtap::analysis

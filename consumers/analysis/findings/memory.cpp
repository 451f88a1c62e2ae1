// Checks of memory, and of the limits that a kernel puts on a group of processes.
#include <algorithm>
#include <csignal>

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
  } else if (*on_node - elsewhere >= 1 && check.summary().end.status == 128 + SIGKILL) {
    check.raise({.symptom = Symptom::command_killed, .count = *on_node});
  } else if (*on_node - elsewhere >= 1) {
    check.skip({.reason = Reason::kills_elsewhere, .count = *on_node});
  }
}

void check_kills(Check& check) {
  Evidence counts = check.take({Role::oom_kills}, commands_groups(check.summary()));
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

void check_swapping(Check& check) {
  constexpr double kFewestPages = 16;
  double in = 0;
  double out = 0;
  for (const Figures* pages : check.need({Role::pages_swapped_in, Role::pages_swapped_out}))
    (pages->metric->role == Role::pages_swapped_in ? in : out) = pages->delta;
  if (in + out >= kFewestPages) check.raise({.symptom = Symptom::swapped, .count = in, .reference = out});
}

void check_pressure(Check& check) {
  using enum Role;
  for (const Figures* stall :
       check.need({stall_on_cpu, stall_on_memory, stall_on_io}, on(DeviceKind::none))) {
    // Some task is waiting for a CPU much of the time on any busy machine.
    const auto [symptom, least_share] =
        stall->metric->role == stall_on_cpu  ? std::pair(Symptom::stalled_on_cpu, 0.25)
        : stall->metric->role == stall_on_io ? std::pair(Symptom::stalled_on_io, 0.1)
                                             : std::pair(Symptom::stalled_on_memory, 0.02);
    if (stall->delta >= std::max(0.05, least_share * stall->seconds))
      check.raise({.symptom = symptom, .seconds = stall->delta, .share = stall->delta / check.seconds()});
  }
}

void check_cgroup(Check& check) {
  const Check::Filter own = commands_groups(check.summary());
  // A group with no CPU controller has no such counts, and no quota either.
  const Evidence counts = check.take({Role::quota_throttles}, own);
  if (counts.empty()) check.need({Role::group_cpu_time, Role::quota_throttles}, own);
  for (const Figures* periods : counts) {
    if (periods->delta < 1) continue;
    const Figures* time = check.beside(*periods, Role::quota_throttled_time);
    check.raise({Symptom::quota_reached, device_of(*periods->metric), periods->delta,
                 time == nullptr ? kNoNumber : time->delta});
  }
  check_kills(check);
}

void check_memory_errors(Check& check) {
  for (const Figures* errors : check.need({Role::memory_errors})) {
    if (errors->delta < 1) continue;
    check.raise(
        {.device = device_of(*errors->metric), .parts = {{shm::full_name(*errors->metric), errors->delta}}});
  }
}

}  // namespace hwtap::analysis

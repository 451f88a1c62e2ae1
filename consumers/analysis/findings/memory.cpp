// Memory, and the limits that a kernel puts on a group of processes.
#include <algorithm>
#include <csignal>

#include "consumers/analysis/findings/check.hpp"
#include "consumers/analysis/process.hpp"
#include "consumers/display/units.hpp"

namespace hwtap::analysis {
namespace {

// In version 1 each controller has its own tree of groups, and one path may be another job's in another tree.
Check::Filter commands_groups(const Summary& summary) {
  return [&cgroups = summary.start.cgroups](const shm::Metric& metric) {
    const bool is_memory = metric.name == "cgroup.oom_kill" || metric.name.starts_with("cgroup.memory_");
    const char* controller = is_memory ? "memory" : metric.name == "cgroup.cpu_usage" ? "cpuacct" : "cpu";
    return cgroups.empty() || cgroup_holds(shm::label_of(metric, "path"), controller, cgroups);
  };
}

// No group of the command's counted a kill. But version 1 forgets a kill when the victim's group is removed,
// and the command may have run in a group that was not sampled, so the node's own count has the last word.
void check_uncounted_kills(Check& check, bool has_own_count) {
  const Summary& summary = check.summary();
  const Check::Filter own = commands_groups(summary);
  std::optional<double> on_node;
  double elsewhere = 0;
  bool has_memory_group = false;
  for (const Figures& one : summary.metrics) {
    const std::string& name = one.metric->name;
    if (name == "vmstat.oom_kill" && one.known()) on_node = one.delta;
    if (name == "cgroup.oom_kill" && one.known() && !own(*one.metric))
      elsewhere = std::max(elsewhere, one.delta);
    has_memory_group |= name == "cgroup.memory_current" && own(*one.metric);
  }
  if (!on_node) {
    if (has_memory_group && !has_own_count)
      check.skip("", "the kernel gave no count of kills for lack of memory");
    return;
  }
  if (*on_node - elsewhere < 1) return;
  const std::string kills =
      "the kernel killed " + count_text(*on_node) + " of the node's processes for lack of memory";
  if (summary.end.status == 128 + SIGKILL) {
    check.raise("", "The command ended by SIGKILL, and " + kills + '.');
  } else {
    check.skip("", kills + ", in no group that was sampled at the time");
  }
}

void check_kills(Check& check) {
  Evidence counts = check.take({"cgroup.oom_kill"}, commands_groups(check.summary()));
  // A kill counts in the victim's group and in those above. What only those above count is another job's.
  if (!counts.empty() && !check.summary().start.cgroups.empty()) {
    const auto path_length = [](const Figures* one) { return shm::label_of(*one->metric, "path").size(); };
    counts = {std::ranges::max(counts, {}, path_length)};
  }
  for (const Figures* kills : counts) {
    if (kills->delta < 1) continue;
    check.raise(device_of(*kills->metric), "The cgroup " + device_of(*kills->metric) +
                                               " ran out of memory, and " + count_text(kills->delta) +
                                               " of its processes were killed.");
  }
  if (total_of(counts) < 1) check_uncounted_kills(check, !counts.empty());
}

}  // namespace

void check_swapping(Check& check) {
  constexpr double kFewestPages = 16;
  double in = 0;
  double out = 0;
  for (const Figures* pages : check.need({"vmstat.pswpin", "vmstat.pswpout"}))
    (pages->metric->name.ends_with("in") ? in : out) = pages->delta;
  if (in + out >= kFewestPages)
    check.raise("", "The node was swapping: " + count_text(in) + " pages came in, and " + count_text(out) +
                        " went out.");
}

void check_pressure(Check& check) {
  for (const Figures* stall : check.need({"pressure.total"}, with_label("kind", "some"))) {
    const std::string resource(shm::label_of(*stall->metric, "resource"));
    // Some task is waiting for a CPU much of the time on any busy machine.
    const double least_share = resource == "cpu" ? 0.25 : resource == "io" ? 0.1 : 0.02;
    if (stall->delta < std::max(0.05, least_share * stall->seconds)) continue;
    check.raise("", "Pressure stalled tasks on " +
                        (resource == "cpu"  ? "CPUs"
                         : resource == "io" ? "I/O"
                                            : resource) +
                        " for " + check.time_and_share(stall->delta) + '.');
  }
}

void check_cgroup(Check& check) {
  const Check::Filter own = commands_groups(check.summary());
  // A group with no CPU controller has no such counts, and no quota either.
  const Evidence counts = check.take({"cgroup.nr_throttled"}, own);
  if (counts.empty()) check.need({"cgroup.cpu_usage", "cgroup.nr_throttled"}, own);
  for (const Figures* periods : counts) {
    if (periods->delta < 1) continue;
    const Figures* time = check.beside(*periods, "cgroup.throttled_time");
    check.raise(device_of(*periods->metric),
                "The cgroup " + device_of(*periods->metric) + " was throttled by its CPU quota in " +
                    count_text(periods->delta) + " periods" +
                    (time == nullptr ? "" : ", for " + display::readable(time->delta, "seconds")) + '.');
  }
  check_kills(check);
}

void check_memory_errors(Check& check) {
  for (const Figures* errors : check.need({"edac.ce_count", "edac.ue_count", "nvidia.ecc_errors"})) {
    if (errors->delta >= 1)
      check.raise(device_of(*errors->metric), "Memory had " + count_text(errors->delta) +
                                                  " errors, counted by " + shm::full_name(*errors->metric) +
                                                  '.');
  }
}

}  // namespace hwtap::analysis

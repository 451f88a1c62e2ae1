// Memory, and the limits that a kernel puts on a group of processes.
#include <algorithm>

#include "consumers/analysis/findings/check.hpp"
#include "consumers/display/units.hpp"

namespace hwtap::analysis {
namespace {

bool holds_command(const Summary& summary, const shm::Metric& metric) {
  std::string group(shm::label_of(metric, "path"));
  if (!group.starts_with('/')) group.insert(0, 1, '/');
  if (!group.ends_with('/')) group += '/';
  return summary.start.cgroups.empty() ||
         std::ranges::any_of(summary.start.cgroups,
                             [&](const std::string& own) { return (own + '/').starts_with(group); });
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
  const Check::Filter own = [&](const shm::Metric& metric) { return holds_command(check.summary(), metric); };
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
  for (const Figures* kills : check.take({"cgroup.oom_kill"}, own)) {
    if (kills->delta < 1) continue;
    check.raise(device_of(*kills->metric), "The cgroup " + device_of(*kills->metric) +
                                               " ran out of memory, and " + count_text(kills->delta) +
                                               " of its processes were killed.");
  }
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

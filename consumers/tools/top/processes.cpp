// The Processes page: those that ran since the last update, with their time on a CPU and waiting for one.
#include "base/cpu_text.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "consumers/model/usage.hpp"
#include "consumers/stream/account/surroundings.hpp"
#include "consumers/tools/top/pages.hpp"

namespace hwtap::top {
namespace {

constexpr std::size_t kMostProcesses = 200;

void say_what_is_hidden(Page& page) {
  static const std::uint32_t blind_spots =
      stream::blind_spots_here(stream::parse_kernel_mounts(stream::kernel_text("/proc/self/mountinfo")));
  if ((blind_spots & model::kOthersHidden) != 0)
    page.paragraph("Other users' processes are not shown, since /proc is mounted with hidepid.",
                   Style::warning);
  if ((blind_spots & model::kOthersOutside) != 0)
    page.paragraph("Processes outside this pid namespace are not shown.", Style::warning);
}

}  // namespace

void draw_processes(Snapshot& snapshot, Page& page) {
  say_what_is_hidden(page);
  // The pids of another namespace's /proc would be given other processes' clocks.
  if (static const bool is_own = stream::has_own_proc(); !is_own) return;
  page.line().headings({{"PID", -7},
                        {"UID", -6},
                        {"CPU", -8},
                        {"WAITING", -8},
                        {"THREADS", -7},
                        {"MEMORY", -9},
                        {"ON CPUS", 10},
                        {"NAME"}});
  page.pin();
  const std::vector<ProcessList::Row>& rows = snapshot.processes.rows();
  for (const auto& [activity, seconds] : std::span(rows).first(std::min(rows.size(), kMostProcesses))) {
    if (page.skip()) continue;
    std::set<unsigned> cpus;
    for (const auto& [cpu, time_ns] : activity.by_cpu) cpus.insert(cpu);
    page.line()
        .text(std::to_string(activity.pid), -7)
        .text(std::to_string(activity.uid), -6)
        .figure({seconds_of(activity.cpu_ns) / seconds}, "share", -8)
        .figure(activity.wait_ns ? Figure{seconds_of(*activity.wait_ns) / seconds} : Figure{}, "share", -8)
        .text(std::to_string(activity.stat.threads), -7)
        .figure({static_cast<double>(activity.stat.resident_bytes)}, "bytes", -9)
        .text(cpu_list_text(cpus), 10)
        .text(escaped_name(activity.stat.name), 18 + page.spare_columns());
  }
}

}  // namespace hwtap::top

#include "consumers/analysis/findings/findings.hpp"

#include "consumers/analysis/findings/check.hpp"

namespace hwtap::analysis {
namespace {

struct Row {
  const char* kind;
  const char* title;
  void (*check)(Check&);
};

constexpr auto kChecks = std::to_array<Row>({
    {"gpu_throttling", "GPU throttling", check_gpu_throttling},
    {"pcie_link", "PCIe link width", check_pcie_link},
    {"cpu_throttling", "CPU throttling", check_cpu_throttling},
    {"cgroup", "cgroup limits", check_cgroup},
    {"steal", "steal", check_steal},
    {"smi", "SMIs", check_smi},
    {"other_processes", "other processes", check_other_processes},
    {"swapping", "swapping", check_swapping},
    {"io_wait", "I/O wait", check_io_wait},
    {"pressure", "pressure stalls", check_pressure},
    {"memory_errors", "memory errors", check_memory_errors},
    {"dropped_packets", "dropped packets", check_dropped_packets},
    {"congestion", "InfiniBand congestion", check_congestion},
    {"retransmits", "retransmits", check_retransmits},
    {"link_errors", "link errors", check_link_errors},
});

}  // namespace

void find_disturbances(Summary& summary) {
  EvidenceByName all;
  std::vector<Figures> seen = summary.metrics;
  for (Figures& figures : seen) {
    // A finding quotes what was counted, and no projection to the run's end.
    if (!figures.raw_delta) figures.delta = figures.rate * figures.seconds;
    // Time is shared out, where the samples around a short run could hold more than it took.
    if (figures.metric->unit == "seconds" && reaches_far_beyond(figures, summary)) {
      figures.delta = figures.within;
      figures.seconds = summary.wall_seconds;
    }
    all[figures.metric->name].push_back(&figures);
  }
  for (const Row& row : kChecks) {
    Check check(summary, all, row.kind, row.title);
    const std::size_t skipped = summary.not_checked.size();
    row.check(check);
    if (!summary.start.patterns.empty() && summary.not_checked.size() == skipped)
      check.skip("", "only some metrics were recorded");
  }
}

}  // namespace hwtap::analysis

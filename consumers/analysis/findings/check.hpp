// One check. It reaches figures only through need(), which notes whatever it cannot have.
#pragma once

#include <functional>

#include "consumers/analysis/summary.hpp"

namespace hwtap::analysis {

using Evidence = std::vector<const Figures*>;
using EvidenceByName = std::map<std::string, Evidence, std::less<>>;

class Check {
 public:
  using Filter = std::function<bool(const shm::Metric&)>;

  Check(Summary& summary, const EvidenceByName& all, std::string kind, std::string title)
      : summary_(summary), all_(all), kind_(std::move(kind)), title_(std::move(title)) {}

  const Summary& summary() const { return summary_; }
  double seconds() const { return summary_.wall_seconds; }

  // The figures with one of these names. One that ends in a dot stands for a source's disturbances.
  Evidence need(std::initializer_list<std::string_view> names, const Filter& filter = {});

  // The same, for what only some machines have: it is no gap in the check if there are none.
  Evidence take(std::initializer_list<std::string_view> names, const Filter& filter = {});

  // Another metric of the same device, if it has figures.
  const Figures* beside(const Figures& figures, std::string_view name) const;

  // Whether it is of a CPU that the command might use.
  bool on_commands_cpus(const shm::Metric& metric) const { return is_on(metric, summary_.end.cpus); }

  void raise(const std::string& device, const std::string& text);
  void skip(const std::string& device, const std::string& why) {
    summary_.not_checked.push_back({kind_, device, title_ + ": " + why});
  }

  // "250 ms (12.5 % of the run)"
  std::string time_and_share(double time_seconds) const;

 private:
  Evidence all_named(std::initializer_list<std::string_view> names, const Filter& filter) const;
  Evidence usable(Evidence evidence);
  std::string why_absent(std::string_view name) const;

  Summary& summary_;
  const EvidenceByName& all_;
  std::string kind_;
  std::string title_;
  double widest_seconds_ = 0;  // of the counts that rose, where their samples lie far outside the run
};

inline bool reaches_far_beyond(const Figures& figures, const Summary& summary) {
  return figures.seconds > 1.2 * summary.wall_seconds;
}

double total_of(const Evidence& evidence);
Check::Filter with_label(const char* key, const char* value);
std::string count_text(double count);
std::string percent_text(double share);

void check_gpu_throttling(Check& check);
void check_pcie_link(Check& check);

void check_cpu_throttling(Check& check);
void check_smi(Check& check);
void check_steal(Check& check);
void check_other_processes(Check& check);
void check_io_wait(Check& check);

void check_swapping(Check& check);
void check_pressure(Check& check);
void check_cgroup(Check& check);
void check_memory_errors(Check& check);

void check_dropped_packets(Check& check);
void check_congestion(Check& check);
void check_retransmits(Check& check);
void check_link_errors(Check& check);

}  // namespace hwtap::analysis

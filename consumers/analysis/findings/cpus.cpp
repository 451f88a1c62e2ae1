#include <algorithm>

#include "base/cpu_text.hpp"
#include "consumers/analysis/findings/check.hpp"
#include "consumers/display/units.hpp"

namespace hwtap::analysis {
namespace {

using display::readable;

// The kernel counts CPU time in steps of 10 ms.
constexpr double kLeastSeconds = 0.05;

Check::Filter commands(const Check& check, const char* mode = nullptr) {
  return [&check, mode](const shm::Metric& metric) {
    return check.on_commands_cpus(metric) && (mode == nullptr || shm::label_of(metric, "mode") == mode);
  };
}

double time_in(const Check& check, std::initializer_list<const char*> modes) {
  double total = 0;
  for (const Figures& one : check.summary().metrics) {
    if (one.metric->name != "cpu.time" || !one.known() || !check.on_commands_cpus(*one.metric)) continue;
    if (std::ranges::count(modes, shm::label_of(*one.metric, "mode")) > 0) total += one.within;
  }
  return total;
}

std::string which_cpus(const Check& check) {
  const std::set<unsigned>& cpus = check.summary().end.cpus;
  return cpus.empty() ? "the CPUs" : (cpus.size() == 1 ? "CPU " : "CPUs ") + cpu_list_text(cpus);
}

const Figures& largest(const Evidence& evidence) {
  return **std::ranges::max_element(evidence, {}, [](const Figures* one) { return one->delta; });
}

}  // namespace

void check_cpu_throttling(Check& check) {
  const Evidence counts = check.need(
      {"thermal_throttle.core_throttle_count", "thermal_throttle.package_throttle_count"}, commands(check));
  if (total_of(counts) > 0) {
    const Figures& worst = largest(counts);
    const std::string& name = worst.metric->name;
    const std::string device = device_of(*worst.metric);
    const Figures* time = check.beside(worst, name.substr(0, name.rfind('_')) + "_time");
    check.raise(device,
                "Heat throttled the " + std::string(name.find(".core") != name.npos ? "core" : "package") +
                    " of " + device + ' ' + count_text(worst.delta) + " times" +
                    (time != nullptr && time->delta > 0 ? ", for " + check.time_and_share(time->delta) : "") +
                    '.');
  }
  // A limit that stood still is the machine's own setting. Thermal and power daemons move it.
  for (const Figures* limit : check.take({"cpufreq.scaling_max_freq"}, commands(check))) {
    if (limit->min > 0.95 * limit->max) continue;
    return check.raise(device_of(*limit->metric), "The limit on the clock of " + device_of(*limit->metric) +
                                                      " was throttled from " + readable(limit->max, "hertz") +
                                                      " to " + readable(limit->min, "hertz") +
                                                      " by a cooling or power policy.");
  }
}

void check_smi(Check& check) {
  if (const double count = total_of(check.need({"smi.count"})); count >= 1)
    check.raise("", "Firmware stopped every CPU for " + count_text(count) + " system-management interrupts.");
}

void check_steal(Check& check) {
  const double stolen = total_of(check.need({"cpu.time"}, commands(check, "steal")));
  const double wanted = stolen + time_in(check, {"user", "nice", "system", "irq", "softirq"});
  if (stolen < kLeastSeconds || stolen < 0.02 * std::max(wanted, check.seconds())) return;
  check.raise("", "The hypervisor took " + readable(stolen, "seconds") + " of steal time from " +
                      which_cpus(check) + ", " + percent_text(stolen / wanted) +
                      " of the time that they had work.");
}

void check_io_wait(Check& check) {
  const double waited = total_of(check.need({"cpu.time"}, commands(check, "iowait")));
  if (waited >= std::max(kLeastSeconds, 0.1 * check.seconds()))
    check.raise("", "I/O wait left " + which_cpus(check) + " idle for " + check.time_and_share(waited) + '.');
}

void check_other_processes(Check& check) {
  const End& end = check.summary().end;
  if (!end.cpu_ns) return check.skip("", "there was no command, or its CPU time is not known");
  const Evidence idle = check.need({"cpu.time"}, commands(check, "idle"));
  if (idle.empty()) return;
  double others = time_in(check, {"user", "nice", "system"}) - seconds_of(*end.cpu_ns + end.follower_cpu_ns);
  for (const Figures& one : check.summary().metrics) {
    if (one.metric->name == "engine.cpu_time" && one.known()) others -= one.within;
  }
  // Each CPU's time is uncertain by a step, and by what it did between the run and the samples around it.
  const double doubt = static_cast<double>(idle.size()) *
                       (0.01 + std::min(seconds_of(idle[0]->period_ns), check.seconds()) / 2);
  // With a CPU to spare, the scheduler had somewhere else to put them.
  const bool had_spare = idle.size() > 1 && time_in(check, {"idle", "iowait"}) >= 0.5 * check.seconds();
  if (had_spare || others < std::max({kLeastSeconds, doubt, 0.1 * check.seconds()})) return;
  check.raise("", "Other processes used " + check.time_and_share(others) + " of the command's " +
                      which_cpus(check) + ", where the command itself used " +
                      readable(seconds_of(*end.cpu_ns), "seconds") + '.');
}

}  // namespace hwtap::analysis

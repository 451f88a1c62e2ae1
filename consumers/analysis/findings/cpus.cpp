// Checks for time that the command's CPUs lost: to heat, firmware, a hypervisor, I/O and other processes.
#include <algorithm>

#include "base/time.hpp"
#include "consumers/analysis/findings/check.hpp"

namespace hwtap::analysis {
namespace {

// The kernel counts CPU time in steps of 10 ms.
constexpr double kLeastSeconds = 0.05;

Check::Filter commands_cpus(const Check& check) {
  return [&cpus = check.summary().end.cpus](const shm::Metric& metric) {
    return metric.device.kind == DeviceKind::cpu && is_on(metric, cpus);
  };
}

// Sums the changes within the run itself, leaving out what the samples at its edges caught outside it.
double total_within(const Evidence& evidence) {
  double total = 0;
  for (const Figures* one : evidence) total += one->known() ? one->within : 0;
  return total;
}

double time_in(const Check& check, Check::Roles states) {
  return total_within(check.look(states, commands_cpus(check)));
}

}  // namespace

void check_cpu_throttling(Check& check) {
  const Evidence counts = check.need({Role::core_throttles, Role::package_throttles}, commands_cpus(check));
  if (total_of(counts) > 0) {
    const Figures& worst = *std::ranges::max(counts, {}, &Figures::delta);
    const bool is_core = worst.metric->role == Role::core_throttles;
    const Figures* time =
        check.beside(worst, is_core ? Role::core_throttled_time : Role::package_throttled_time);
    const double seconds = time == nullptr ? kNoNumber : time->delta;
    check.raise({is_core ? Symptom::core_too_hot : Symptom::package_too_hot, device_of(*worst.metric),
                 worst.delta, seconds, seconds / check.seconds()});
  }
  // A limit that stood still is the machine's own setting. Thermal and power daemons move it.
  for (const Figures* limit : check.take({Role::clock_limit}, commands_cpus(check))) {
    if (limit->min > 0.95 * limit->max) continue;
    return check.raise({.symptom = Symptom::clock_limited,
                        .device = device_of(*limit->metric),
                        .level = limit->min,
                        .reference = limit->max});
  }
}

void check_smi(Check& check) {
  if (const double count = total_of(check.need({Role::firmware_interrupts})); count >= 1)
    check.raise({.symptom = Symptom::firmware_ran, .count = count});
}

void check_steal(Check& check) {
  using enum Role;
  const double stolen = total_of(check.need({cpu_steal}, commands_cpus(check)));
  const double wanted = stolen + time_in(check, {cpu_user, cpu_nice, cpu_system, cpu_irq, cpu_softirq});
  if (stolen < kLeastSeconds || stolen < 0.02 * std::max(wanted, check.seconds())) return;
  check.raise({.symptom = Symptom::time_stolen,
               .seconds = stolen,
               .share = stolen / wanted,
               .cpus = check.summary().end.cpus});
}

void check_io_wait(Check& check) {
  const double waited = total_of(check.need({Role::cpu_io_wait}, commands_cpus(check)));
  if (waited < std::max(kLeastSeconds, 0.1 * check.seconds())) return;
  check.raise({.symptom = Symptom::waited_for_io,
               .seconds = waited,
               .share = waited / check.seconds(),
               .cpus = check.summary().end.cpus});
}

void check_other_processes(Check& check) {
  using enum Role;
  const End& end = check.summary().end;
  if (!end.cpu_ns) return check.skip({Reason::no_command_time});
  const Evidence idle = check.need({cpu_idle}, commands_cpus(check));
  if (idle.empty()) return;
  const double hwtaps = seconds_of(end.follower_cpu_ns) + total_within(check.look({engine_cpu_time}));
  const double others = time_in(check, {cpu_user, cpu_nice, cpu_system}) - seconds_of(*end.cpu_ns) -
                        std::max(hwtaps - seconds_of(end.elsewhere_cpu_ns), 0.0);
  // Each CPU's time is uncertain by a step, and by what it did between the run and the samples around it.
  const double around =
      idle[0]->has_exact_edges ? 0 : std::min(seconds_of(idle[0]->period_ns), check.seconds()) / 2;
  const double doubt = static_cast<double>(idle.size()) * (0.01 + around);
  // With a CPU to spare, other processes need not have taken time from the command.
  const bool had_spare = idle.size() > 1 && time_in(check, {cpu_idle, cpu_io_wait}) >= 0.5 * check.seconds();
  if (had_spare || others < std::max({kLeastSeconds, doubt, 0.1 * check.seconds()})) return;
  check.raise({.symptom = Symptom::others_ran,
               .seconds = others,
               .share = others / check.seconds(),
               .reference = seconds_of(*end.cpu_ns),
               .cpus = end.cpus});
}

}  // namespace hwtap::analysis

// The doctor's checks for noise. They read only the segment, so they are right for a captured machine too.
#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "base/cpu_text.hpp"
#include "base/text.hpp"
#include "consumers/tools/doctor/doctor.hpp"

namespace hwtap::doctor {
namespace {

using shm::label_of;
using stream::Observation;

struct Verdict {
  const char* word;
  std::string text;
};

Verdict quiet(std::string text) { return {"ok", std::move(text)}; }
Verdict noisy(std::string text) { return {"noisy", std::move(text)}; }
Verdict unknown(std::string text) { return {"unknown", std::move(text)}; }

std::vector<Observation> live(stream::Attachment& reader, const char* pattern) {
  std::vector<Observation> all = stream::Observer(reader).observe(reader.list(model::Pattern(pattern)));
  std::erase_if(all, [](const Observation& seen) { return !seen.has_value(); });
  return all;
}

Verdict governor(stream::Attachment& reader) {
  std::map<std::string, std::set<unsigned>> cpus;
  for (const Observation& seen : live(reader, "cpufreq.scaling_governor")) {
    cpus[std::string(label_of(seen.entry->metric, "governor"))].insert(
        static_cast<unsigned>(std::stoul(std::string(label_of(seen.entry->metric, "cpu")))));
  }
  if (cpus.empty()) return unknown("cpufreq is not sampled; in a virtual machine the host chooses the clock");
  cpus.erase("performance");
  std::vector<std::string> parts;
  parts.reserve(cpus.size());
  for (const auto& [name, its] : cpus) parts.push_back(name + " on CPUs " + cpu_list_text(its));
  if (parts.empty()) return quiet("performance on every CPU");
  return noisy(join(parts, ", ") +
               " moves the clock with the load; run cpupower frequency-set -g performance");
}

Verdict turbo(stream::Attachment& reader) {
  const std::vector<Observation> boost = live(reader, "tuning.boost");
  if (boost.empty()) return unknown("tuning.boost is not sampled");
  if (boost[0].value.raw == 0) return quiet("off");
  return noisy(
      "on, so the clock follows heat and the other cores' load; in /sys/devices/system/cpu, write 0 to "
      "cpufreq/boost or 1 to intel_pstate/no_turbo");
}

Verdict smt(stream::Attachment& reader) {
  const std::vector<Observation> active = live(reader, "tuning.smt_active");
  const int threads = reader.hardware().threads;
  if (active.empty() && threads == HWTAP_UNKNOWN) return unknown("the threads of a core are not known");
  if (active.empty() ? threads == 1 : active[0].value.raw == 0) {
    return quiet(reader.hardware().virtualized == 1 ? "off here, though the host may share the cores"
                                                    : "off");
  }
  return noisy(
      "on, so two threads share a core; leave the sibling idle, or write off to "
      "/sys/devices/system/cpu/smt/control");
}

Verdict isolation(stream::Attachment& reader) {
  const hwtap_hardware& hardware = reader.hardware();
  if (hardware.cpu_count == 0) return unknown("the CPUs are not known");
  std::set<unsigned> isolated;
  std::set<unsigned> tickless;
  for (const hwtap_cpu* cpu : std::span(hardware.cpus, hardware.cpu_count)) {
    if (cpu->isolated != 0) isolated.insert(cpu->cpu);
    if (cpu->nohz_full != 0) tickless.insert(cpu->cpu);
  }
  if (isolated.empty() && tickless.empty())
    return noisy(
        "no CPU is isolated, so any task or tick may interrupt yours; boot with isolcpus= and nohz_full=");
  const auto list = [](const std::set<unsigned>& cpus) {
    return cpus.empty() ? "none" : cpu_list_text(cpus);
  };
  const std::string text = "isolated: " + list(isolated) + "; nohz_full: " + list(tickless);
  const auto sampler = static_cast<unsigned>(hardware.sampler_cpu);
  return quiet(text + (isolated.contains(sampler) || tickless.contains(sampler)
                           ? fmt::format("; the sampler takes CPU {}", sampler)
                           : ""));
}

Verdict clock_source(stream::Attachment& reader) {
  const std::vector<Observation> source = live(reader, "tuning.clocksource");
  if (source.empty()) return unknown("tuning.clocksource is not sampled");
  const std::string name(label_of(source[0].entry->metric, "name"));
  constexpr std::array kInUserSpace{
      "tsc", "kvm-clock", "hyperv_clocksource_tsc_page", "arch_sys_counter", "timebase", "riscv_clocksource",
      "tod"};
  if (std::ranges::count(kInUserSpace, name) > 0) return quiet(name);
  return noisy(
      name + " makes each reading of the clock a system call; choose tsc, if it is in available_clocksource");
}

Verdict steal(stream::Attachment& reader) {
  double all = 0;
  double all_now = 0;
  std::optional<Observation> stolen;
  for (const Observation& seen : live(reader, "cpu.total_time")) {
    all += seen.value.value;
    all_now += seen.rate.value_or(0);
    if (label_of(seen.entry->metric, "mode") == "steal") stolen = seen;
  }
  if (!stolen || all == 0) return unknown("cpu.total_time{mode=steal} is not sampled");
  const double since_boot = 100 * stolen->value.value / all;
  const double now = all_now > 0 ? 100 * stolen->rate.value_or(0) / all_now : 0;
  const std::string text = fmt::format("{:.2f} % of CPU time since boot", since_boot) +
                           (all_now > 0 ? fmt::format(", and {:.1f} % now", now) : "");
  return since_boot < 0.1 && now < 1
             ? quiet(text)
             : noisy(text + " goes to the host's other guests; ask for dedicated CPUs");
}

}  // namespace

std::string examine_noise(stream::Attachment& reader) {
  std::string text = "Noise for a latency benchmark\n";
  for (const auto& [name, check] : {std::pair("governor", &governor),
                                    {"turbo", &turbo},
                                    {"SMT", &smt},
                                    {"isolation", &isolation},
                                    {"clock source", &clock_source},
                                    {"steal time", &steal}}) {
    const Verdict verdict = check(reader);
    text += printable(fmt::format("{:<17} {:<8} {}", name, verdict.word, verdict.text)) + '\n';
  }
  const auto online = std::ssize(live(reader, "cpu.time{mode=idle}"));
  if (online > reader.hardware().totalcpus && reader.hardware().totalcpus > 0) {
    text += "\nMore CPUs are counted than described; if some have come online, restart the engine.\n";
  }
  return text;
}

}  // namespace hwtap::doctor

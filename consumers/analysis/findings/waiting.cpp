// Checks for why the run's threads waited for a CPU: other processes, too many threads, or bad binding.
#include <algorithm>
#include <climits>

#include "base/time.hpp"
#include "consumers/analysis/findings/check.hpp"

namespace hwtap::analysis {
namespace {

using OnCpu = AccountEvidence::OnCpu;

constexpr std::size_t kMostCulprits = 8;

// The CPU time on these CPUs that was neither the run's nor hwtap's, by the node's own counts.
double others_time(const Check& check, const std::set<unsigned>& cpus, double own_seconds) {
  using enum Role;
  const End& end = check.summary().end;
  const double hwtaps = seconds_of(end.follower_cpu_ns) + total_within(check.look({engine_cpu_time}));
  return total_within(check.look({cpu_user, cpu_nice, cpu_system}, on_cpus(cpus))) - own_seconds -
         std::max(hwtaps - seconds_of(end.elsewhere_cpu_ns), 0.0);
}

// Each CPU's time is uncertain by a step, and by what it did between the run and the samples around it.
double doubt_in(const Check& check, const FigureList& each_cpu) {
  if (each_cpu.empty()) return 0;
  const Figures& one = *each_cpu[0];
  const double around = one.has_exact_edges ? 0 : std::min(seconds_of(one.period_ns), check.seconds()) / 2;
  return static_cast<double>(each_cpu.size()) * (0.01 + around);
}

// With no account, others are taken to have harmed a command whose CPUs had no time to spare.
void check_nodes_time(Check& check) {
  const End& end = check.summary().end;
  if (!end.cpu_ns) return check.skip({Reason::no_command_time});
  const FigureList idle = check.need({Role::cpu_idle}, on_cpus(end.cpus));
  if (idle.empty()) return;
  const double others = others_time(check, end.cpus, seconds_of(*end.cpu_ns));
  const double spare = total_within(check.look({Role::cpu_idle, Role::cpu_io_wait}, on_cpus(end.cpus)));
  const bool had_spare = idle.size() > 1 && spare >= 0.5 * check.seconds();
  if (had_spare || others < std::max({kLeastSeconds, doubt_in(check, idle), 0.1 * check.seconds()})) return;
  check.raise({.symptom = Symptom::others_ran,
               .seconds = others,
               .share = others / check.seconds(),
               .reference = seconds_of(*end.cpu_ns),
               .cpus = end.cpus});
}

// The time for which the run was displaced, as far as the node's counts show that others really had it.
// Threads that move between CPUs can look displaced when they were not.
double displacement_borne_out(const Check& check, const AccountEvidence& evidence) {
  std::set<unsigned> cpus = evidence.account.cpus;
  std::map<unsigned, double> busy;
  for (const Figures* time :
       check.look({Role::cpu_user, Role::cpu_nice, Role::cpu_system}, on(DeviceKind::cpu))) {
    if (const std::optional<unsigned> cpu = cpu_of(*time->metric); cpu && time->known())
      busy[*cpu] += time->within;
  }
  double possible = 0;
  for (const auto& [cpu, load] : evidence.cpus) {
    if (load.displaced > 0.01 * check.seconds()) cpus.insert(cpu);
    possible += std::min(load.displaced, std::max(busy[cpu] - load.run, 0.0));
  }
  double own = seconds_of(evidence.account.totals.cpu_ns());
  for (const auto& [cpu, load] : evidence.cpus) own -= cpus.contains(cpu) ? 0 : load.run;
  const double others = others_time(check, cpus, own);
  return others < doubt_in(check, check.look({Role::cpu_idle}, on_cpus(cpus))) ? 0
                                                                               : std::min(possible, others);
}

void raise_displacement(Check& check, const AccountEvidence& evidence, double seconds) {
  Finding finding{.symptom = Symptom::displaced, .seconds = seconds, .share = seconds / check.seconds()};
  double named = 0;
  for (const Culprit& culprit : evidence.culprits) named += culprit.seconds;
  for (Culprit culprit : evidence.culprits) {
    culprit.seconds *= std::min(seconds / named, 1.0);
    if (culprit.seconds >= std::max(0.01, 0.02 * seconds) && finding.culprits.size() < kMostCulprits)
      finding.culprits.push_back(std::move(culprit));
  }
  double worst = 0;
  for (const auto& [cpu, load] : evidence.cpus) worst = std::max(worst, load.displaced);
  for (const auto& [cpu, load] : evidence.cpus) {
    if (load.displaced >= worst / 5) finding.cpus.insert(cpu);
  }
  check.raise(std::move(finding));
}

// Of the CPUs that the run left unused while its threads waited for each other, those that nothing else used.
std::set<unsigned> idle_cpus_beside(const AccountEvidence& evidence, const FigureList& idle_times) {
  std::set<unsigned> cpus;
  for (const Figures* idle : idle_times) {
    const auto load = evidence.cpus.find(cpu_of(*idle->metric).value_or(UINT_MAX));
    if (load == evidence.cpus.end()) continue;
    const double spare = load->second.spare;
    if (spare >= evidence.misplaced.seconds / 2 && idle->within >= spare / 2) cpus.insert(load->first);
  }
  return cpus;
}

// Containers of one machine are nodes to a job, and may have been given the same CPUs. Returns a finding if
// ranks of other such nodes took much time from these. It is of binding if some other CPU stood idle.
std::optional<Finding> crowding_by_fellows(const Check& check, const AccountEvidence& evidence) {
  const double seconds = evidence.sum(&OnCpu::to_fellows);
  if (seconds < std::max(kLeastSeconds, 0.2 * check.seconds())) return std::nullopt;
  Finding finding{
      .symptom = Symptom::shared_with_fellows, .seconds = seconds, .share = seconds / check.seconds()};
  for (const auto& [cpu, load] : evidence.cpus) {
    if (load.to_fellows >= seconds / static_cast<double>(5 * evidence.cpus.size())) finding.cpus.insert(cpu);
  }
  for (const Figures* idle : check.look({Role::cpu_idle}, on(DeviceKind::cpu))) {
    const std::optional<unsigned> cpu = cpu_of(*idle->metric);
    if (cpu && !check.summary().end.cpus.contains(*cpu) && idle->within >= check.seconds() / 2)
      finding.idle_cpus.insert(*cpu);
  }
  return finding;
}

void check_far_memory(Check& check, const AccountEvidence& evidence) {
  constexpr std::int64_t kFewestPages = 32;
  const PagePlaces& places = evidence.places;
  if (places.pages < kFewestPages || evidence.share(&TimeSplit::running) < 0.25) return;
  // Memory that is interleaved over two nodes is half on each, and by intent.
  const double share = static_cast<double>(places.far_pages) / static_cast<double>(places.pages);
  if (share < 0.6) return;
  check.raise(
      {.symptom = Symptom::memory_far, .share = share, .cpus = check.cpus(), .idle_cpus = places.far_nodes});
}

}  // namespace

void check_other_processes(Check& check) {
  const AccountEvidence* evidence = check.account() == nullptr ? nullptr : check.need_threads();
  if (evidence == nullptr) return check_nodes_time(check);
  const std::uint32_t blind_spots = evidence->account.blind_spots;
  if ((blind_spots & kOthersHidden) != 0) check.skip({Reason::others_hidden});
  if ((blind_spots & kOthersOutside) != 0) check.skip({Reason::others_outside});

  const double least = std::max(kLeastSeconds, 0.1 * check.seconds());
  const double displaced = evidence->sum(&OnCpu::displaced) - evidence->throttled;
  if (displaced < least) return;
  double named = 0;
  for (const Culprit& culprit : evidence->culprits) named += culprit.seconds;
  // The node's counts cannot tell the job's other ranks from strangers.
  const double borne_out =
      evidence->sum(&OnCpu::to_fellows) < least / 2 ? displacement_borne_out(check, *evidence) : 0;
  const double lost = std::min(displaced, std::max(named, borne_out));
  // Each of many CPUs loses a little on the quietest machine, which is no finding however it adds up.
  const bool stands_out =
      lost >= 0.05 * evidence->sum(&OnCpu::run) ||
      (!evidence->culprits.empty() && evidence->culprits[0].seconds >= least) ||
      std::ranges::any_of(evidence->cpus, [&](const auto& one) { return one.second.displaced >= least; });
  if (lost >= least && stands_out) return raise_displacement(check, *evidence, lost);
  const double crowded =
      std::max({evidence->oversubscribed.wait, evidence->misplaced.wait, evidence->sum(&OnCpu::to_fellows)});
  const double waited = evidence->account.split.waiting_for_cpu;
  if (waited >= 2 * least && crowded < least)
    check.skip({.reason = Reason::wait_unexplained, .count = waited});
}

void check_oversubscription(Check& check) {
  const AccountEvidence* evidence = check.need_threads();
  if (evidence == nullptr) return;
  // Threads that are bound together have only their own CPUs. With idle ones beside those, it is bad binding.
  const bool is_confined =
      evidence->misplaced.bound >= std::max(evidence->oversubscribed.wait, evidence->misplaced.wait) / 2;
  const bool has_no_room =
      is_confined && idle_cpus_beside(*evidence, check.look({Role::cpu_idle}, on(DeviceKind::cpu))).empty();
  const AccountEvidence::Crowd& crowd = has_no_room ? evidence->misplaced : evidence->oversubscribed;
  if (crowd.wait < std::max(kLeastSeconds, 0.25 * check.seconds())) {
    if (auto shared = crowding_by_fellows(check, *evidence); shared && shared->idle_cpus.empty())
      check.raise(std::move(*shared));
    return;
  }
  // A build's processes come and go, and a few too many cost nothing. One thread too many holds up all at a
  // barrier.
  constexpr double kFewestOfABuild = 8;
  if (evidence->ended_processes >= kFewestOfABuild && crowd.wait < evidence->sum(&OnCpu::run)) return;
  check.raise(
      {.symptom = Symptom::too_many_threads,
       .count = crowd.thread_seconds / crowd.seconds,
       .seconds = crowd.wait,
       .share = crowd.wait / check.seconds(),
       .reference = std::min(crowd.cpu_seconds / crowd.seconds,
                             is_confined ? static_cast<double>(evidence->account.cpus.size()) : INFINITY),
       .cpus = check.cpus()});
}

void check_binding(Check& check) {
  const AccountEvidence* evidence = check.need_threads();
  if (evidence == nullptr) return;
  check_far_memory(check, *evidence);
  if (auto shared = crowding_by_fellows(check, *evidence); shared && !shared->idle_cpus.empty())
    return check.raise(std::move(*shared));
  const AccountEvidence::Crowd& crowd = evidence->misplaced;
  // The scheduler keeps threads that wake each other together on purpose, and takes a moment to part others.
  const bool is_bound = crowd.bound >= crowd.wait / 2;
  const double least =
      is_bound ? std::max(kLeastSeconds, 0.25 * check.seconds()) : std::max(1.0, 0.8 * check.seconds());
  if (crowd.wait < least) return;
  Finding finding{.symptom = is_bound ? Symptom::bound_together : Symptom::left_together,
                  .count = crowd.thread_seconds / crowd.seconds,
                  .seconds = crowd.wait,
                  .share = crowd.wait / check.seconds()};
  finding.idle_cpus = idle_cpus_beside(*evidence, check.need({Role::cpu_idle}, on(DeviceKind::cpu)));
  double worst = 0;
  for (const auto& [cpu, load] : evidence->cpus) worst = std::max(worst, load.misplaced);
  for (const auto& [cpu, load] : evidence->cpus) {
    if (load.misplaced >= worst / 5) finding.cpus.insert(cpu);
  }
  if (!finding.idle_cpus.empty()) check.raise(std::move(finding));
}

}  // namespace hwtap::analysis

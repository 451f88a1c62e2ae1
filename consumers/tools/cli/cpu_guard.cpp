#include "consumers/tools/cli/cpu_guard.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/time.hpp"
#include "consumers/stream/process.hpp"

namespace hwtap::cli {
namespace {

using namespace std::chrono_literals;

// A command such as taskset pins itself at once. Where hwtap ran until then is not held against it.
constexpr std::int64_t kStartUpNs = 100'000'000;

// If the set is empty, the call fails and changes nothing.
void run_on(const std::set<unsigned>& cpus) {
  std::array<cpu_set_t, 8> mask{};
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  sched_setaffinity(0, sizeof mask, mask.data());
}

bool may_run_on(pid_t process, const std::set<unsigned>& cpus) {
  std::error_code error;
  for (std::filesystem::directory_iterator thread("/proc/" + std::to_string(process) + "/task", error), end;
       thread != end; thread.increment(error)) {
    const std::set<unsigned> allowed = stream::allowed_cpus(std::stoi(thread->path().filename()));
    if (std::ranges::any_of(allowed, [&](unsigned cpu) { return cpus.contains(cpu); })) return true;
  }
  return cpus.empty() || error;
}

}  // namespace

void widen_to_parents_cpus() {
  const std::set<unsigned> own = stream::allowed_cpus(0);
  std::set<unsigned> both = stream::allowed_cpus(getppid());
  both.insert(own.begin(), own.end());
  if (both != own) run_on(both);
}

CpuGuard::CpuGuard(pid_t command, const stream::ProcessTree& tree, launch::PrivateEngine* engine,
                   unsigned engine_cpu)
    : command_(command),
      tree_(tree),
      engine_(engine),
      engine_cpu_(engine_cpu),
      allowed_(stream::allowed_cpus(0)),
      is_confined_(allowed_.size() < stream::allowed_cpus(getppid()).size() ||
                   (allowed_.size() == 1 && sysconf(_SC_NPROCESSORS_ONLN) > 1)) {}

void CpuGuard::add_if_pinned(const Cpus& cpus, Cpus& pinned) const {
  if (!std::ranges::includes(cpus, allowed_) || (is_confined_ && cpus == allowed_))
    pinned.insert(cpus.begin(), cpus.end());
}

CpuGuard::Whereabouts CpuGuard::find_threads() const {
  Whereabouts found;
  std::set<const Cpus*> affinities;
  for (const stream::WatchedProcess& process : tree_.processes()) {
    for (const auto& [tid, thread] : process.threads()) {
      if (thread.allowed() != nullptr) affinities.insert(thread.allowed());
      if (thread.is_ready()) found.running.insert(thread.stat().cpu);
    }
  }
  for (const Cpus* cpus : affinities) add_if_pinned(*cpus, found.pinned);
  // The command itself may have been pinned since the tree's last look.
  add_if_pinned(stream::allowed_cpus(command_), found.pinned);
  return found;
}

void CpuGuard::move_off(const Cpus& pinned) {
  avoided_ = pinned;
  Cpus rest;
  std::ranges::set_difference(allowed_, pinned, std::inserter(rest, rest.end()));
  run_on(rest);
  if (monotonic_ns() - began_ns_ < kStartUpNs) ran_on_.clear();
  cpu_ns_at_move_[getpid()] = stream::process_cpu_ns(0);
  if (engine_ != nullptr) cpu_ns_at_move_[engine_->pid()] = stream::process_cpu_ns(engine_->pid());
}

void CpuGuard::keep_clear() {
  const auto [pinned, running] = find_threads();
  if (!pinned.empty() && pinned != avoided_) move_off(pinned);

  // The scheduler finds this process an idle CPU, but the engine's threads are pinned.
  Cpus taken = pinned;
  taken.insert(running.begin(), running.end());
  if (std::ranges::includes(taken, allowed_)) taken = pinned;
  if (engine_ != nullptr && !taken.empty() && std::exchange(engine_avoids_, taken) != taken)
    engine_->keep_off(taken);
  note_cpus(0ms);
}

void CpuGuard::note_cpus(std::chrono::milliseconds patience) {
  if (const int own = sched_getcpu(); own >= 0) ran_on_.insert(own);
  if (engine_ == nullptr) return;
  if (!engine_avoids_.empty()) {
    const std::optional<unsigned> cpu = engine_->cpu(patience);
    if (!cpu) return;
    engine_cpu_ = *cpu;
  }
  ran_on_.insert(engine_cpu_);
  if (avoided_.contains(engine_cpu_) && engine_avoids_.contains(engine_cpu_))
    shared_while_pinned_ = engine_cpu_;
}

void CpuGuard::account_in(model::End& end) {
  note_cpus(100ms);
  if (shared_while_pinned_) {
    end.notes.push_back("The private engine had to share CPU " + std::to_string(*shared_while_pinned_) +
                        " with the command, which was pinned there.");
  }
  for (const auto& [process, before_ns] : cpu_ns_at_move_) {
    if (!may_run_on(process, end.cpus))
      end.elsewhere_cpu_ns += std::max<std::int64_t>(stream::process_cpu_ns(process) - before_ns, 0);
  }
  Cpus& shared = end.overhead.shared_cpus;
  Cpus commands = end.cpus;
  commands.insert(avoided_.begin(), avoided_.end());
  std::ranges::set_intersection(ran_on_, commands, std::inserter(shared, shared.end()));
}

}  // namespace hwtap::cli

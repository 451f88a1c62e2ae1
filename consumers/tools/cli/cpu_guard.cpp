#include "consumers/tools/cli/cpu_guard.hpp"

#include <sched.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "base/time.hpp"
#include "consumers/stream/process.hpp"

namespace hwtap::cli {
namespace {

// Walking through the command's threads may take at most 1/500 of a CPU.
constexpr std::int64_t kWalkShare = 500;
constexpr std::int64_t kShortestWalkPauseNs = 20'000'000;

std::int64_t cpu_ns_of(pid_t process) {
  clockid_t clock{};
  timespec used{};
  if (clock_getcpuclockid(process, &clock) == 0) clock_gettime(clock, &used);
  return used.tv_sec * 1'000'000'000 + used.tv_nsec;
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

CpuGuard::CpuGuard(pid_t command, launch::PrivateEngine* engine)
    : command_(command),
      engine_(engine),
      allowed_(stream::allowed_cpus(0)),
      is_confined_(allowed_.size() < stream::allowed_cpus(getppid()).size() ||
                   (allowed_.size() == 1 && sysconf(_SC_NPROCESSORS_ONLN) > 1)) {}

void CpuGuard::add_if_pinned(pid_t thread, Cpus& pinned) const {
  const Cpus cpus = stream::allowed_cpus(thread);
  if (!std::ranges::includes(cpus, allowed_) || (is_confined_ && cpus == allowed_))
    pinned.insert(cpus.begin(), cpus.end());
}

CpuGuard::Cpus CpuGuard::pinned_in_tree() const {
  Cpus pinned;
  for (std::vector<pid_t> due{command_}; !due.empty();) {
    const std::string threads = "/proc/" + std::to_string(due.back()) + "/task";
    due.pop_back();
    std::error_code error;
    for (std::filesystem::directory_iterator thread(threads, error), end; thread != end;
         thread.increment(error)) {
      add_if_pinned(std::stoi(thread->path().filename()), pinned);
      std::ifstream children(thread->path() / "children");
      for (pid_t child = 0; children >> child;) due.push_back(child);
    }
  }
  return pinned;
}

void CpuGuard::keep_clear() {
  if (const std::int64_t now_ns = monotonic_ns(); now_ns >= next_walk_ns_) {
    const std::int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    in_tree_ = pinned_in_tree();
    const std::int64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    next_walk_ns_ = now_ns + std::max(kShortestWalkPauseNs, kWalkShare * cost_ns);
  }
  Cpus pinned = in_tree_;
  add_if_pinned(command_, pinned);
  if (pinned.empty() || pinned == avoided_) return;
  avoided_ = pinned;
  std::array<cpu_set_t, 8> rest{};
  for (const unsigned cpu : allowed_) {
    if (!pinned.contains(cpu)) CPU_SET_S(cpu, sizeof rest, rest.data());
  }
  // If the command has every CPU, this call fails and changes nothing.
  sched_setaffinity(0, sizeof rest, rest.data());
  cpu_ns_at_move_[getpid()] = cpu_ns_of(getpid());
  if (engine_ == nullptr) return;
  engine_->keep_off(pinned);
  cpu_ns_at_move_[engine_->pid()] = cpu_ns_of(engine_->pid());
}

std::int64_t CpuGuard::cpu_ns_outside(const Cpus& cpus) const {
  std::int64_t total_ns = 0;
  for (const auto& [process, before_ns] : cpu_ns_at_move_) {
    if (!may_run_on(process, cpus)) total_ns += std::max<std::int64_t>(cpu_ns_of(process) - before_ns, 0);
  }
  return total_ns;
}

std::optional<std::string> CpuGuard::note() {
  const std::optional<unsigned> cpu = engine_ != nullptr ? engine_->shared_cpu() : std::nullopt;
  if (!cpu) return std::nullopt;
  return "The private engine had to share CPU " + std::to_string(*cpu) +
         " with the command, which was pinned there.";
}

}  // namespace hwtap::cli

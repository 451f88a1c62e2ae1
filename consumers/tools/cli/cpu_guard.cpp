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

using namespace std::chrono_literals;

// Walking through the command's threads may take at most a thousandth of a CPU.
constexpr std::int64_t kWalkShare = 1000;
constexpr std::int64_t kShortestWalkPauseNs = 20'000'000;

// A command such as taskset pins itself at once. Where hwtap ran until then is not held against it.
constexpr std::int64_t kStartUpNs = 100'000'000;

// If the set is empty, the call fails and changes nothing.
void run_on(const std::set<unsigned>& cpus) {
  std::array<cpu_set_t, 8> mask{};
  for (const unsigned cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  sched_setaffinity(0, sizeof mask, mask.data());
}

// The CPU of a thread that is running or ready to. They are fields 3 and 39 of its stat file, and the name in
// field 2 may have any characters.
std::optional<unsigned> cpu_if_running(const std::filesystem::path& thread) {
  std::ifstream file(thread / "stat");
  const std::string text{std::istreambuf_iterator<char>(file), {}};
  const std::size_t name_end = text.rfind(") ");
  if (name_end == std::string::npos || text[name_end + 2] != 'R') return std::nullopt;
  std::size_t field = name_end + 1;
  for (int number = 3; number < 39 && field != std::string::npos; ++number) field = text.find(' ', field + 1);
  return field == std::string::npos ? std::nullopt
                                    : std::optional<unsigned>(std::strtoul(&text[field], nullptr, 10));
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

CpuGuard::CpuGuard(pid_t command, launch::PrivateEngine* engine, unsigned engine_cpu)
    : command_(command),
      engine_(engine),
      engine_cpu_(engine_cpu),
      allowed_(stream::allowed_cpus(0)),
      is_confined_(allowed_.size() < stream::allowed_cpus(getppid()).size() ||
                   (allowed_.size() == 1 && sysconf(_SC_NPROCESSORS_ONLN) > 1)) {}

void CpuGuard::add_if_pinned(pid_t thread, Cpus& pinned) const {
  const Cpus cpus = stream::allowed_cpus(thread);
  if (!std::ranges::includes(cpus, allowed_) || (is_confined_ && cpus == allowed_))
    pinned.insert(cpus.begin(), cpus.end());
}

CpuGuard::Whereabouts CpuGuard::walk_tree() const {
  Whereabouts found;
  for (std::vector<pid_t> due{command_}; !due.empty();) {
    const std::string threads = "/proc/" + std::to_string(due.back()) + "/task";
    due.pop_back();
    std::error_code error;
    for (std::filesystem::directory_iterator thread(threads, error), end; thread != end;
         thread.increment(error)) {
      add_if_pinned(std::stoi(thread->path().filename()), found.pinned);
      // Once every CPU is taken, there is nowhere to move to.
      if (engine_ != nullptr && found.running.size() < allowed_.size()) {
        if (const std::optional<unsigned> cpu = cpu_if_running(thread->path())) found.running.insert(*cpu);
      }
      std::ifstream children(thread->path() / "children");
      for (pid_t child = 0; children >> child;) due.push_back(child);
    }
  }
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
  if (const std::int64_t now_ns = monotonic_ns(); now_ns >= next_walk_ns_) {
    const std::int64_t before_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    in_tree_ = walk_tree();
    const std::int64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns;
    next_walk_ns_ = now_ns + std::max(kShortestWalkPauseNs, kWalkShare * cost_ns);
  }
  Cpus pinned = in_tree_.pinned;
  add_if_pinned(command_, pinned);
  if (!pinned.empty() && pinned != avoided_) move_off(pinned);

  // The scheduler finds this process an idle CPU, but the engine's threads are pinned.
  Cpus taken = pinned;
  taken.insert(in_tree_.running.begin(), in_tree_.running.end());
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
  std::ranges::set_intersection(ran_on_, end.cpus, std::inserter(shared, shared.end()));
}

}  // namespace hwtap::cli

// What a run's own account costs where there are many processes or threads.
#include <sys/wait.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <sstream>

#include "harness.hpp"

namespace hwtap::bench {
namespace {

using test::Words;
using test::operator+;  // NOLINT(misc-unused-using-decls)

// Processes that sleep until this is destroyed.
class IdleProcesses {
 public:
  explicit IdleProcesses(int count) {
    for (pid_t pid = 0; count-- > 0 && (pid = fork()) >= 0; pids_.push_back(pid)) {
      if (pid == 0) _exit(execlp("sleep", "sleep", "600", nullptr));
    }
  }
  IdleProcesses(const IdleProcesses&) = delete;
  IdleProcesses& operator=(const IdleProcesses&) = delete;
  ~IdleProcesses() {
    for (const pid_t pid : pids_) kill(pid, SIGKILL);
    for (const pid_t pid : pids_) waitpid(pid, nullptr, 0);
  }

  std::size_t count() const { return pids_.size(); }

 private:
  std::vector<pid_t> pids_;
};

// All the CPU time of hwtap's processes around a command of 10 s, in percent of a core: what the kernel
// charged to the whole, less what bash's `time` gives for the command.
double percent_of_a_core(const Words& command) {
  const double before = childrens_cpu_seconds();
  const test::Outcome outcome = test::run(
      Words{HWTAP, "run", "bash", "-c", R"(exec 2>&1; TIMEFORMAT="%U %S"; time "$@")", "bash"} + command);
  std::size_t user_end = 0;
  const double user = std::stod(outcome.out, &user_end);
  return 100 * (childrens_cpu_seconds() - before - user - std::stod(outcome.out.substr(user_end))) / 10;
}

void cpu_with_1000_threads(benchmark::State& state, const char* kind) {
  unpin();
  while (state.KeepRunning())
    state.counters["hwtap_percent"] = percent_of_a_core({BUILD_DIR "/bench/watched_job", kind, "10"});
}
BENCHMARK_CAPTURE(cpu_with_1000_threads, asleep, "threads")->Iterations(1);
BENCHMARK_CAPTURE(cpu_with_1000_threads, waking, "waking_threads")->Iterations(1);

// Other processes are read only once the run is disturbed, so the second figure has a hog on the command's
// CPU.
void cpu_beside_10000_idle_processes(benchmark::State& state) {
  unpin();
  const IdleProcesses idle(10'000);
  if (idle.count() < 10'000) return state.SkipWithError("the limit on processes is too low");
  const Words busy{"taskset", "-c", std::to_string(two_cpus().second), "sha256sum", "/dev/zero"};
  while (state.KeepRunning()) {
    state.counters["undisturbed_percent"] = percent_of_a_core(Words{"timeout", "10"} + busy);
    const test::Process hog(busy);
    state.counters["disturbed_percent"] = percent_of_a_core(Words{"timeout", "10"} + busy);
  }
}
BENCHMARK(cpu_beside_10000_idle_processes)->Iterations(1);

// The time of make itself, by bash's `time`. Floor: the same with no hwtap. `cpu_to_getrusage` is the
// account's CPU time over what `time` gives.
void make_of_10000_processes(benchmark::State& state) {
  unpin();
  const test::Scratch scratch;
  const std::string makefile =
      scratch.write("Makefile", "all: $(addprefix job,$(shell seq 10000))\njob%:\n\t@/bin/true\n");
  const Words make{"bash", "-c", R"(exec 2>&1; TIMEFORMAT="%R %U %S"; time make -r -j$(nproc) -f "$0")",
                   makefile};
  const auto times_of = [](const Words& words) {
    std::array<double, 3> times{};
    std::istringstream(test::run(words).out) >> times[0] >> times[1] >> times[2];
    return times;
  };
  Series ours;
  Series floors;
  while (state.KeepRunning()) {
    const bool is_hwtap_first = ours.size() % 2 == 0;
    if (!is_hwtap_first) floors.push_back(times_of(make)[0]);
    ours.push_back(times_of(Words{HWTAP, "run"} + make)[0]);
    if (is_hwtap_first) floors.push_back(times_of(make)[0]);
  }
  report(state, "s", ours, floors);
  const auto [wall, user, system] = times_of(Words{HWTAP, "run", "--json", scratch / "run.json"} + make);
  state.counters["cpu_to_getrusage"] =
      nlohmann::json::parse(test::contents(scratch / "run.json")).at("cpu_seconds").get<double>() /
      (user + system);
}
BENCHMARK(make_of_10000_processes)->Iterations(21);

}  // namespace
}  // namespace hwtap::bench

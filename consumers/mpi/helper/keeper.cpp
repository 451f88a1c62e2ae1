#include "consumers/mpi/helper/keeper.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <filesystem>
#include <sstream>
#include <thread>

#include "base/signals.hpp"
#include "base/time.hpp"
#include "consumers/stream/account/proc_files.hpp"
#include "consumers/tools/launch/process_limit.hpp"
#include "consumers/tools/launch/signal_relay.hpp"

// NOLINTBEGIN(concurrency-mt-unsafe): this process has one thread
namespace hwtap::mpi {
namespace {

constexpr const char* kKeeperVariable = "HWTAP_MPI_KEEPER";
constexpr const char* kLockName = "hwtap-keeper";
constexpr std::int64_t kLongestKeepNs = 4'000'000'000;

[[noreturn]] void keep(pid_t rank, const std::vector<std::string>& words, int lock) {
  using namespace std::chrono_literals;
  int status = 0;
  {
    launch::SignalRelay relay(rank, words);
    relay.take_over(0);
    while (!relay.await_end(10s, -1)) continue;
    // Meanwhile the rank is a zombie, whose status and totals the helper can still read.
    const std::int64_t deadline_ns = monotonic_ns() + kLongestKeepNs;
    while (flock(lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && monotonic_ns() < deadline_ns)
      std::this_thread::sleep_for(1ms);
    status = relay.reap();
  }
  if (WIFSIGNALED(status)) launch::die_of(WTERMSIG(status));
  _exit(WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
}

}  // namespace

const char* launchers_rank() {
  // The launcher's own variables come before Slurm's, which may be those of the step that holds the launcher.
  for (const char* variable :
       {"OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "PALS_RANKID", "SLURM_PROCID"}) {
    if (const char* rank = getenv(variable)) return rank;
  }
  return nullptr;
}

void start_keeper(const std::vector<std::string>& words) {
  unsetenv(kKeeperVariable);
  if (launchers_rank() == nullptr || !launch::can_spare_tasks(2, 0)) return;
  const Descriptor lock(memfd_create(kLockName, MFD_CLOEXEC));
  if (!lock) return;
  const pid_t keeper = getpid();
  const NoSignals held_back;
  // If it were ignored, the kernel would reap the rank.
  const auto disposition = std::signal(SIGCHLD, SIG_DFL);
  const pid_t rank = fork();
  if (rank > 0) keep(rank, words, lock.get());
  (void)std::signal(SIGCHLD, disposition);
  if (rank < 0) return;
  // SIGKILL cannot be passed on.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != keeper) (void)raise(SIGKILL);
  setenv(kKeeperVariable, fmt::format("{} {}", keeper, lock.get()).c_str(), 1);
}

KeeperAddress own_keeper() {
  KeeperAddress keeper;
  if (const char* text = getenv(kKeeperVariable)) std::istringstream(text) >> keeper.pid >> keeper.descriptor;
  return keeper;
}

Descriptor hold_keeper(KeeperAddress keeper) {
  const std::string path = stream::proc_path(keeper.pid, "fd/" + std::to_string(keeper.descriptor));
  std::error_code error;
  if (!std::filesystem::read_symlink(path, error).native().starts_with(std::string("/memfd:") + kLockName))
    return {};
  Descriptor lock(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  flock(lock.get(), LOCK_SH | LOCK_NB);
  return lock;
}

}  // namespace hwtap::mpi
// NOLINTEND(concurrency-mt-unsafe)

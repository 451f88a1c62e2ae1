#include "consumers/mpi/helper/placement.hpp"

#include <cstring>

#include "consumers/mpi/helper/keeper.hpp"
#include "consumers/stream/account/proc_files.hpp"
#include "consumers/stream/process.hpp"

namespace hwtap::mpi {
namespace {

std::set<unsigned> cpus_of_launcher(pid_t rank) {
  const pid_t task = own_keeper().pid != 0 ? own_keeper().pid : rank;
  const std::optional<stream::TaskStat> stat =
      stream::parse_stat(stream::kernel_text(stream::proc_path(task, "stat")));
  return stream::allowed_cpus(stat ? stat->parent : rank);
}

}  // namespace

// Asked for every CPU, the kernel grants those of the cpuset.
std::set<unsigned> cpus_of_own_cpuset() {
  stream::CpuMask before{};
  stream::CpuMask all{};
  std::memset(all.data(), 0xff, sizeof all);
  sched_getaffinity(0, sizeof before, before.data());
  sched_setaffinity(0, sizeof all, all.data());
  std::set<unsigned> cpus = stream::allowed_cpus(0);
  sched_setaffinity(0, sizeof before, before.data());
  return cpus;
}

void move_off_the_ranks(const std::set<unsigned>& taken, pid_t rank) {
  std::array<cpu_set_t, 8> spare{};
  for (const unsigned cpu : cpus_of_launcher(rank)) {
    if (!taken.contains(cpu)) CPU_SET_S(cpu, sizeof spare, spare.data());
  }
  sched_setaffinity(0, sizeof spare, spare.data());
}

}  // namespace hwtap::mpi

// hwtap's commands under a real Slurm.
#include "tests/support/slurm.hpp"

namespace hwtap::test {
namespace {

TEST_F(Slurm, AnOrdinaryUserRunsHwtapOnEachNodeInItsJobsOwnGroup) {
  if (!start({"--cgroups"})) return;
  const Outcome outcome = as_user("srun -N2 --mem=200M hwtap get cgroup.memory_current");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  for (const std::string node : {"n1", "n2"})
    EXPECT_THAT(outcome.out, testing::HasSubstr("/slurm_" + node + "/uid_65534/job_1/step_0"));
}

}  // namespace
}  // namespace hwtap::test

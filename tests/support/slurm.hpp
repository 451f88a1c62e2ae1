// A real Slurm of two nodes, n1 and n2 (tests/slurm/with-slurm.sh), and an ordinary user's shell beside it.
#pragma once

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <optional>

#include "tests/support/process.hpp"
#include "tests/support/scratch.hpp"

namespace hwtap::test {

// A test starts its own, which takes under a second:
//   if (!start({"--cgroups"})) return;
//   ASSERT_TRUE(succeeds("srun -N2 hwtap mpi --json job.json ./app"));
class Slurm : public testing::Test {
 protected:
  using json = nlohmann::json;

  // Takes the options of with-slurm.sh. False if the test is thereby skipped, or has failed.
  [[nodiscard]] bool start(const Words& options = {});

  // Runs a script under `bash -e` as the user `nobody`, on the login node, in work_, with hwtap on PATH.
  Outcome as_user(const std::string& script) const { return run(user_shell(script)); }
  testing::AssertionResult succeeds(const std::string& script) const;

  // For a Process that runs beside the test. The second is root's, on a node and outside any job.
  Words user_shell(const std::string& script) const;
  Words root_shell_on(const std::string& node, const std::string& script) const;

  json json_in(const std::string& name) const { return json::parse(contents(work_ / name)); }

  void TearDown() override;

  Scratch work_;  // which the user owns, and the nodes share

 private:
  Words joined(const Words& command) const;

  std::optional<Process> cluster_;
  std::string pid_;  // of a process in the cluster's namespaces
};

}  // namespace hwtap::test
